poolstat_add_layer(model spelling.cpp)
