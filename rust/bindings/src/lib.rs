//! `epiarbor._core`: converts arrays and errors, releases the GIL, and nothing else.

mod bbi;
mod bits;
mod changes;
mod convert;
mod counting;
mod depth;
mod hmm;
mod input;
mod intervals;
mod likelihood;
mod motifs;
mod overlaps;
mod runner;
mod search;
mod sequence;
mod text;
mod tree;
mod zones;

use pyo3::prelude::*;

#[pymodule]
mod _core {
    use epiarbor_core::simd;
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::{
        bbi::bbi, bits::bits, changes::changes, counting::counting, depth::depth, hmm::hmm,
        intervals::intervals, likelihood::likelihood, motifs::motifs, overlaps::overlaps,
        search::search, sequence::sequence, text::text, tree::tree, zones::zones,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pyfunction]
    fn cpu_levels() -> Vec<&'static str> {
        simd::levels()
    }

    #[pyfunction]
    fn set_cpu_level(name: &str) -> PyResult<()> {
        simd::set_level(name).map_err(crate::convert::error)
    }

    /// Swaps two paths in one step, which Python cannot. False where the system cannot either.
    #[pyfunction]
    #[allow(unused_variables)]
    fn exchange(first: std::path::PathBuf, second: std::path::PathBuf) -> bool {
        #[cfg(any(target_os = "linux", target_os = "macos"))]
        {
            use rustix::fs::{CWD, RenameFlags, renameat_with};
            renameat_with(CWD, first, CWD, second, RenameFlags::EXCHANGE).is_ok()
        }
        #[cfg(not(any(target_os = "linux", target_os = "macos")))]
        false
    }

    #[pyfunction]
    fn give_back_memory(py: Python<'_>) {
        py.detach(epiarbor_core::memory::give_back);
    }

    #[pyfunction]
    fn thread_count(py: Python<'_>) -> PyResult<usize> {
        crate::runner::thread_count(py)
    }

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("THREAD_LIMIT", crate::runner::thread_limit(module.py())?)
    }
}
