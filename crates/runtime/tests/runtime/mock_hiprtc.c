// A stand-in for libhiprtc. Its code is a bare header for gfx942, and it refuses any source that
// ends in a line of junk. As in the real one, the log does not end in a NUL.

#include <assert.h>
#include <elf.h>
#include <hip/hiprtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct _hiprtcProgram { char log[256]; } Program;

static const Elf64_Ehdr code = {ELFMAG, .e_machine = EM_AMDGPU, .e_flags = 0x4c};
static int live;

__attribute__((destructor)) static void report_leaks(void) { assert(!live); }

const char *hiprtcGetErrorString(hiprtcResult status) { return status ? "failed" : ""; }
hiprtcResult hiprtcCreateProgram(Program **program, const char *source, const char *name, int header_count,
                                 const char **headers, const char **header_names) {
    assert(!header_count && !headers && !header_names);
    live++, *program = calloc(1, sizeof(Program));
    const char *last_line = strrchr(source, '\n') + 1;
    if (*last_line) snprintf((*program)->log, 256, "%s: error: %s", name, last_line);
    return 0;
}
hiprtcResult hiprtcCompileProgram(Program *program, int count, const char **options) {
    assert(count == 2 && !strcmp(options[0], "--offload-arch=gfx942"));
    return *program->log ? HIPRTC_ERROR_COMPILATION : 0;
}
hiprtcResult hiprtcDestroyProgram(Program **program) { return live--, free(*program), 0; }
hiprtcResult hiprtcGetProgramLogSize(Program *program, size_t *size) { return *size = strlen(program->log), 0; }
hiprtcResult hiprtcGetProgramLog(Program *program, char *log) {
    return memcpy(log, program->log, strlen(program->log)), 0;
}
hiprtcResult hiprtcGetCodeSize(Program *program, size_t *size) { return *size = sizeof code, 0; }
hiprtcResult hiprtcGetCode(Program *program, char *out) { return memcpy(out, &code, sizeof code), 0; }
