use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod zones {
    use epiarbor_core::zones as kernels;
    use numpy::IntoPyArray;
    use pyo3::prelude::*;

    use crate::convert::Array;
    use crate::input::Input1;

    #[pyfunction]
    fn label_zones<'py>(
        py: Python<'py>,
        profile: Input1<'py, f64>,
        least: f64,
    ) -> PyResult<Array<'py, u8>> {
        let zones = kernels::label_zones(profile.as_slice()?, least);
        Ok(zones.into_iter().map(|zone| zone as u8).collect::<Vec<_>>().into_pyarray(py))
    }
}
