# An example's own includes stay where they are, and do nothing but prove their names: surroundings.hpp has them all.
BEGIN { print "#include \"surroundings.hpp\"" > out }
/^```/ && inside { print "}" > out; inside = 0; next }
/^```cpp/ { printf "auto example_%d() {\n#line %d \"%s\"\n", ++count, FNR + 1, FILENAME > out; inside = 1; next }
inside { print > out }
END { exit count == 0 }
