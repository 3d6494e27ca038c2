//? Size
using Size = __int128;

//? size_min
static Size size_min(Size a, Size b) { return a < b ? a : b; }

//? size_max
static Size size_max(Size a, Size b) { return a < b ? b : a; }

//? size_floordiv
static Size size_floordiv(Size a, Size by) { return by == 0 ? 0 : a / by - (a % by < 0); }

//? size_broadcast
// Negative if they do not broadcast.
static Size size_broadcast(Size a, Size b) { return a == 1 ? b : b == 1 || a == b ? a : -1; }

//? size_exp2
static Size size_exp2(Size a) { return Size(1) << a; }

//? size_log2
static Size size_log2(Size a) { return a < 2 ? 0 : 1 + size_log2(a / 2); }

//? seek_weight
// A safetensors file is the length of a JSON header, the header, and the data that it points into.
static bool seek_weight(FILE* file, std::string name, size_t bytes) {
  unsigned long long length = 0, start = 0, end = 0;
  rewind(file);
  if (fread(&length, 8, 1, file) != 1 || length > 100000000) return false;
  std::string text(length, 0);
  if (fread(&text[0], 1, length, file) != length) return false;
  const size_t entry = text.find("\"data_offsets\"", text.find('"' + name + '"'));
  return entry != std::string::npos &&
         sscanf(&text[entry], "\"data_offsets\":[%llu,%llu]", &start, &end) == 2 &&
         end - start == bytes && fseek(file, long(8 + length + start), SEEK_SET) == 0;
}
@EACH_ENTRY@

const char* @CALL@_check(@ONLY_DIMENSIONS@) {
@CHECKS@  return nullptr;
}

int @CALL@_output_shape(@DIMENSIONS@
    [[maybe_unused]] int output,
    [[maybe_unused]] long long* shape) {
  if (@CALL@_check(@DIMENSION_NAMES@)) return -1;
@SHAPES@  return -1;
}
@EACH_ENTRY@
