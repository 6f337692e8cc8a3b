#ifndef WEIR_DRIVER_HTTP_ROUTES_H_
#define WEIR_DRIVER_HTTP_ROUTES_H_

#include "common/http.h"
#include "driver/http/monitor.h"

namespace weir::driver {

// The page, the API, the metrics and readiness. `monitor` must outlive them.
HttpRoutes RoutesFor(Monitor& monitor);

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_ROUTES_H_
