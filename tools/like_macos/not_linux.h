/* Comes before each source. libc++ first picks its threads by the system, which it must know. */
#ifdef __cplusplus
#include <version>
#endif

#undef __linux__
#undef __linux
#undef __gnu_linux__
