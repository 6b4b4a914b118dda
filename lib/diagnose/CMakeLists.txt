find_package(fmt REQUIRED)

# A new rule is found here, so that lib/model/finding_list.hpp is the only list of findings.
file(GLOB rules CONFIGURE_DEPENDS rules/*.cpp)

poolstat_add_layer(diagnose ${rules}
  diagnose.cpp finding.cpp findings.cpp gaps.cpp record_alone.cpp saved_reports.cpp
  graph/await_edges.cpp graph/awaited_children.cpp
  graph/chain.cpp graph/components.cpp graph/find_chains.cpp graph/liveness.cpp graph/pool_edges.cpp
  graph/process_edges.cpp graph/root_causes.cpp graph/starts.cpp graph/state_ties.cpp graph/ties.cpp
  graph/unknown_holders.cpp graph/wait_graph.cpp
  progress/analysis.cpp progress/awaits.cpp progress/transfers.cpp progress/trends.cpp
  text/await_phrases.cpp
  text/ended_overrun.cpp text/fingerprint.cpp text/library_calls.cpp text/phrases.cpp text/state_phrases.cpp
  text/headline.cpp text/operator_steps.cpp text/runtime_phrases.cpp text/service_phrases.cpp text/wait_phrases.cpp
  threads/libraries.cpp threads/loops.cpp threads/resolved_wait.cpp threads/snapshot_index.cpp threads/stack_facts.cpp
  threads/runtime_facts.cpp threads/services.cpp threads/variables.cpp)
target_link_libraries(poolstat_diagnose PUBLIC poolstat_model PRIVATE poolstat_calls fmt::fmt)
