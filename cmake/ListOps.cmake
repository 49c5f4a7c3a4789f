# A build step: lists each `Op::name` of the declarations, from which ir/op.h makes the enum.
#
#     cmake -DFOLDER=ir/ops -DOUTPUT=ops.def -P ListOps.cmake

file(GLOB sources "${FOLDER}/*.cpp")
set(ops "")
foreach(source IN LISTS sources)
  file(READ "${source}" text)
  string(REGEX MATCHALL "Op::[a-z][a-z0-9_]*" found "${text}")
  list(APPEND ops ${found})
endforeach()
list(REMOVE_DUPLICATES ops)
list(SORT ops)
list(TRANSFORM ops REPLACE "Op::(.*[^_])(_?)$" "MILANE_OP(\\1\\2, \"\\1\")")
list(JOIN ops "\n" text)
# An unchanged list keeps its date, so that nothing is compiled again.
file(CONFIGURE OUTPUT "${OUTPUT}" CONTENT "${text}\n")
