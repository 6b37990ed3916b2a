quietcore(1)

# NAME

quietcore - give a latency-critical program CPUs of its own
