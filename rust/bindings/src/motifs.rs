use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod motifs {
    use epiarbor_core::motifs::{self as kernels, Column, Motif};
    use numpy::IntoPyArray;
    use pyo3::prelude::*;

    use crate::convert::{Array, row_major};
    use crate::input::{Input1, Input2};
    use crate::runner::run;

    #[pyfunction]
    fn find_motifs<'py>(
        py: Python<'py>,
        bases: Input1<u8>,
        starts: Input1<u64>,
        ends: Input1<u64>,
        motifs: Vec<(Vec<Column>, u8)>,
    ) -> PyResult<Array<'py, u8>> {
        let (bases, starts, ends) = (bases.as_slice()?, starts.as_slice()?, ends.as_slice()?);
        let motifs: Vec<_> =
            motifs.iter().map(|(columns, budget)| Motif { columns, budget: *budget }).collect();
        let find = || kernels::find_motifs(&kernels::spans_of(bases, starts, ends)?, &motifs);
        Ok(run(py, find)?.into_pyarray(py))
    }

    #[pyfunction]
    fn count_bases<'py>(
        py: Python<'py>,
        bases: Input1<u8>,
        starts: Input1<u64>,
        ends: Input1<u64>,
    ) -> PyResult<Array<'py, u64>> {
        let (bases, starts, ends) = (bases.as_slice()?, starts.as_slice()?, ends.as_slice()?);
        let count = || Ok(kernels::count_bases(&kernels::spans_of(bases, starts, ends)?));
        Ok(run(py, count)?.into_flattened().into_pyarray(py))
    }

    #[pyfunction]
    fn motif_counts<'py>(
        py: Python<'py>,
        found: Input2<u8>,
        rows: Input1<i64>,
    ) -> PyResult<Array<'py, u64>> {
        let row_bytes = found.as_array().ncols();
        let (found, rows) = (row_major(&found)?, rows.as_slice()?);
        Ok(run(py, || kernels::motif_counts(found, row_bytes, rows))?.into_pyarray(py))
    }

    #[pyfunction]
    fn motif_sums<'py>(
        py: Python<'py>,
        found: Input2<u8>,
        values: Input2<f32>,
    ) -> PyResult<Array<'py, f64>> {
        let (row_bytes, columns) = (found.as_array().ncols(), values.as_array().ncols());
        let (found, values) = (row_major(&found)?, row_major(&values)?);
        Ok(run(py, || kernels::motif_sums(found, row_bytes, values, columns))?.into_pyarray(py))
    }
}
