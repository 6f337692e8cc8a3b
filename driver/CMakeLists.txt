file(GLOB_RECURSE page CONFIGURE_DEPENDS http/page/*)
list(FILTER page INCLUDE REGEX "\\.(css|html|js|svg)$")
set(embed ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
add_custom_command(OUTPUT page.cc VERBATIM DEPENDS ${embed} ${page}
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=page.cc "-DFILES=${page}" -P ${embed})

weir_library(weir_driver
  page.cc
  checkpoint/adopt.cc
  checkpoint/bucket_log.cc
  checkpoint/checkpoint.cc
  checkpoint/consequences.cc
  checkpoint/folder_log.cc
  checkpoint/job_progress.cc
  checkpoint/lease.cc
  checkpoint/log_format.cc
  checkpoint/log_parts.cc
  checkpoint/log_stores.cc
  checkpoint/pinned_checkpoint.cc
  checkpoint/savepoint.cc
  checkpoint_commands.cc
  coordinator.cc
  drain_bar.cc
  driver.cc
  http/api.cc
  http/backlog.cc
  http/batch_history.cc
  http/input_survey.cc
  http/monitor.cc
  http/observer.cc
  http/receiver_health.cc
  http/routes.cc
  http/timeline.cc
  http/verdict.cc
  input/alignment.cc
  input/block_tracker.cc
  input/deleted_topics.cc
  input/event_time_warnings.cc
  input/input_watcher.cc
  input/inputs.cc
  input/leader_poller.cc
  input/offset_planner.cc
  input/offset_saver.cc
  input/start_positions.cc
  input/start_warnings.cc
  input/watermark.cc
  loop.cc
  options.cc
  progress_log.cc
  rate/cost_model.cc
  rate/executor_estimate.cc
  rate/pid_estimator.cc
  rate/rate_controller.cc
  rate/share.cc
  scheduler/batch_run.cc
  scheduler/batch_run_reports.cc
  scheduler/executor_loads.cc
  scheduler/lane_fold.cc
  scheduler/lane_history.cc
  scheduler/placement.cc
  scheduler/receiver_tracker.cc
  scheduler/retries.cc
  scheduler/state_keeper.cc
  sessions.cc
  two_phase_outputs.cc)
target_link_libraries(weir_driver PUBLIC weir_kafka)
