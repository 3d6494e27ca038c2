"""Has real compilers judge the CUDA, HIP and Metal source that tosac writes."""
