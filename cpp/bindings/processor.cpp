// Tells Python which of the core modules this processor can run, before any of them is loaded.
#include <Python.h>

PyMODINIT_FUNC PyInit__processor() {
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "_processor", nullptr, -1};
  bool avx2 = false, avx512 = false;
#ifdef __x86_64__
  avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
         __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2");
  avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl");
#endif
  PyObject* module = PyModule_Create(&definition);
  if (module) PyModule_AddIntConstant(module, "level", avx2 + avx512);
  return module;
}
