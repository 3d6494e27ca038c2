// Copies between a strided tensor and dense memory. It is plain C, so the tests' mock GPU runs it too.

typedef unsigned long long Word;

typedef struct {
  Word first;    // the offset of the tensor's first byte from its lowest
  Word count;    // units to copy
  Word unit;     // 1, 2, 4 or 8 bytes
  Word threads;  // in the whole grid
  Word scatters, is_bool;
  struct {
    Word size, stride;  // a stride is in bytes, and a negative one wraps
  } axes[64];           // innermost first
} Strided;

#ifdef __cplusplus
extern "C"
#endif
__global__ void copy_strided(char* dense, char* lowest, Strided s) {
  for (Word i = (Word)blockIdx.x * blockDim.x + threadIdx.x; i < s.count; i += s.threads) {
    Word offset = s.first;
    for (Word rest = i, axis = 0; rest != 0; rest /= s.axes[axis++].size) {
      offset += rest % s.axes[axis].size * s.axes[axis].stride;
    }
    const char* from = s.scatters ? dense + i * s.unit : lowest + offset;
    char* to = s.scatters ? lowest + offset : dense + i * s.unit;
    if (s.unit == 1) *to = s.is_bool ? *from != 0 : *from;
    if (s.unit == 2) *(short*)to = *(const short*)from;
    if (s.unit == 4) *(int*)to = *(const int*)from;
    if (s.unit == 8) *(Word*)to = *(const Word*)from;
  }
}
