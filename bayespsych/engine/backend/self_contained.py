"""Compiled code that rounds alike in every process, so that a seed gives the same draws."""

from typing import Any

from llvmlite.binding import Linkage
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class SelfContained(Compiler):
    """A numba ``pipeline_class`` whose functions call only their own copies of other functions.

    numba copies each callee into its caller and optimises it again, which under fast-math changes its
    rounding. A process then runs whichever copy it loaded first, so a run that compiles would differ
    from one that reads the cache.
    """

    def define_pipelines(self) -> Any:
        self.state.library = _Library(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        self.state.library.enable_object_caching()
        return super().define_pipelines()


class _Library(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                # Under its own name, a copy could be found in the place of the kernel that it copies.
                function.linkage = Linkage.private
        super()._optimize_final_module()
