//! Peaks cross as rows of two 64-bit words, and regions as rows of start and end.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod intervals {
    use epiarbor_core::intervals::{self as core, Library, Regions};
    use numpy::{IntoPyArray, PyArray1, PyReadwriteArray2};
    use pyo3::prelude::*;
    use rayon::prelude::*;

    use crate::convert::{Array, error, row_major};
    use crate::input::{Input1, Input2};
    use crate::runner::run;

    #[pymodule_export]
    const POSITION_BITS: u32 = core::POSITION_BITS;

    /// A library's peaks and its chromosome codes.
    type LibraryArrays<'py> = (Input2<'py, u64>, Input1<'py, i32>);

    fn libraries<'a>(arrays: &'a [LibraryArrays]) -> PyResult<Vec<Library<'a>>> {
        let library = |(peaks, codes): &'a LibraryArrays| {
            let peaks = bytemuck::cast_slice(row_major(peaks)?.as_chunks::<2>().0);
            Library::new(peaks, codes.as_slice()?).map_err(error)
        };
        arrays.iter().map(library).collect()
    }

    fn words<T: bytemuck::Pod>(py: Python<'_>, rows: Vec<T>) -> Array<'_, u64> {
        let mut words: Vec<u64> = bytemuck::cast_vec(rows);
        words.shrink_to_fit();
        words.into_pyarray(py)
    }

    #[pyfunction]
    fn pack<'py>(
        py: Python<'py>,
        chromosomes: Input1<u32>,
        order: Input1<u32>,
        starts: Input1<i64>,
        ends: Input1<i64>,
        strengths: Option<Input1<f32>>,
    ) -> PyResult<Array<'py, u64>> {
        let (chromosomes, order) = (chromosomes.as_slice()?, order.as_slice()?);
        let (starts, ends) = (starts.as_slice()?, ends.as_slice()?);
        let strengths = strengths.as_ref().map(|values| values.as_slice()).transpose()?;
        let peaks = py.detach(|| core::pack(chromosomes, order, starts, ends, strengths));
        Ok(words(py, peaks.map_err(error)?))
    }

    #[pyfunction]
    fn merge<'py>(
        py: Python<'py>,
        arrays: Vec<LibraryArrays>,
        window: u64,
    ) -> PyResult<Array<'py, u64>> {
        let libraries = libraries(&arrays)?;
        Ok(words(py, run(py, || core::merge(&libraries, window))?))
    }

    #[pyfunction]
    fn tile<'py>(py: Python<'py>, merged: Input2<u64>, window: u64) -> PyResult<Array<'py, u64>> {
        let merged = row_major(&merged)?.as_chunks().0;
        Ok(words(py, run(py, || core::tile(merged, window))?))
    }

    #[pyfunction]
    fn fill_presence(
        py: Python<'_>,
        arrays: Vec<LibraryArrays>,
        regions: Input2<u64>,
        mut bits: PyReadwriteArray2<u64>,
    ) -> PyResult<()> {
        let (libraries, spans) = (libraries(&arrays)?, row_major(&regions)?.as_chunks().0);
        let bits = bits.as_slice_mut()?;
        run(py, || core::fill_presence(&libraries, Regions::new(spans)?, bits))
    }

    #[pyfunction]
    fn rankings<'py>(
        py: Python<'py>,
        arrays: Vec<LibraryArrays>,
        regions: Input2<u64>,
    ) -> PyResult<Vec<Array<'py, u32>>> {
        let (libraries, spans) = (libraries(&arrays)?, row_major(&regions)?.as_chunks().0);
        let ranked: Vec<_> = run(py, || {
            let regions = Regions::new(spans)?;
            libraries.par_iter().map(|library| core::ranking(library, regions)).collect()
        })?;
        Ok(ranked.into_iter().map(|regions| regions.into_pyarray(py)).collect())
    }

    /// Chromosome codes, starts and ends.
    type Columns<'py> = (Input1<'py, u32>, Input1<'py, i64>, Input1<'py, i64>);

    fn columns<'a>((codes, starts, ends): &'a Columns) -> PyResult<core::Intervals<'a>> {
        core::Intervals::new(codes.as_slice()?, starts.as_slice()?, ends.as_slice()?).map_err(error)
    }

    #[pyfunction]
    fn reaches(py: Python<'_>, rows: Columns, chromosomes: usize) -> PyResult<Vec<i64>> {
        let rows = columns(&rows)?;
        py.detach(|| rows.reaches(chromosomes)).map_err(error)
    }

    #[pyclass(frozen, get_all)]
    struct Binned {
        means: Py<PyArray1<f64>>,
        bases: Py<PyArray1<f64>>,
        used: usize,
        reaches: Vec<i64>,
        range: (f64, f64),
        infinite: usize,
    }

    #[pyfunction]
    fn bin_means(
        py: Python<'_>,
        first_bins: Input1<i64>,
        size: i64,
        rows: Columns,
        values: Input1<f64>,
    ) -> PyResult<Binned> {
        let (first_bins, rows, values) =
            (first_bins.as_slice()?, columns(&rows)?, values.as_slice()?);
        let core::Binned { means, bases, used, reaches, range, infinite } =
            run(py, || core::bin_means(first_bins, size, rows, values))?;
        let [means, bases] = [means, bases].map(|values| values.into_pyarray(py).unbind());
        Ok(Binned { means, bases, used, reaches, range, infinite })
    }

    #[pyfunction]
    fn side_by_side<'py>(
        py: Python<'py>,
        first_bins: Input1<i64>,
        arrays: Vec<(Input1<f64>, Input2<i64>)>,
    ) -> PyResult<(Array<'py, i64>, Array<'py, f64>)> {
        let mut tracks = Vec::new();
        for (values, places) in &arrays {
            tracks.push((values.as_slice()?, row_major(places)?.as_chunks().0));
        }
        let first_bins = first_bins.as_slice()?;
        let (kept, matrix) = run(py, || core::side_by_side(first_bins, &tracks))?;
        Ok((kept.into_pyarray(py), matrix.into_pyarray(py)))
    }

    #[pyfunction]
    fn to_runs<'py>(py: Python<'py>, regions: Input1<u32>) -> PyResult<Array<'py, u32>> {
        Ok(core::to_runs(regions.as_slice()?).into_pyarray(py))
    }

    #[pyfunction]
    fn from_runs<'py>(py: Python<'py>, runs: Input1<u32>) -> PyResult<Array<'py, u32>> {
        Ok(core::from_runs(runs.as_slice()?).into_pyarray(py))
    }
}
