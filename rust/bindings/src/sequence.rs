use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod sequence {
    use std::path::PathBuf;

    use numpy::IntoPyArray;
    use pyo3::prelude::*;

    use crate::convert::Array;
    use crate::input::Input1;
    use crate::runner::run;

    #[pyclass]
    struct Genome(epiarbor_io::sequence::Genome);

    #[pymethods]
    impl Genome {
        #[new]
        fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
            run(py, || epiarbor_io::sequence::Genome::open(&path)).map(Self)
        }

        fn next_name(&mut self, py: Python<'_>) -> PyResult<Option<String>> {
            run(py, || self.0.next_name())
        }

        fn read<'py>(
            &mut self,
            py: Python<'py>,
            starts: Input1<u64>,
            ends: Input1<u64>,
        ) -> PyResult<Array<'py, u8>> {
            let (starts, ends) = (starts.as_slice()?, ends.as_slice()?);
            Ok(run(py, || self.0.read(starts, ends))?.into_pyarray(py))
        }

        fn length(&mut self, py: Python<'_>) -> PyResult<u64> {
            run(py, || self.0.length())
        }

        fn checksum(&self) -> String {
            self.0.checksum()
        }
    }
}
