libquietcore(3)

# NAME

libquietcore - pin a thread, give it local memory, and record its timings
