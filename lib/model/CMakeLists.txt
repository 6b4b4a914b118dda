poolstat_add_layer(model format.cpp format_awaits.cpp runtime.cpp snapshot.cpp)
