# Joins the C++ blocks of Markdown files. Errors point at the Markdown's lines.
BEGIN { print "#include <gmock/gmock.h>\n#include \"weir/json.h\"\n#include \"weir/testing.h\"\nnamespace snippets {" }
/^```/ { inside = /^```cpp/; if (inside) print "#line " FNR + 1 " \"" FILENAME "\""; next }
inside
END { print "}" }
