//! bigWig and bigBed files.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod bbi {
    use std::path::PathBuf;

    use epiarbor_core::interrupt::checkpoint;
    use epiarbor_io::bbi::{Chromosome, Records, RegionSums, Sums};
    use numpy::{IntoPyArray, PyArray1};
    use pyo3::exceptions::PyIndexError;
    use pyo3::prelude::*;
    use pyo3::types::PyBytes;

    use crate::convert::{Array, error};
    use crate::input::Input1;
    use crate::runner::run;

    type SumArrays<'py> = (Array<'py, f64>, Array<'py, f64>);
    type RecordArrays<'py> = (Array<'py, u32>, Array<'py, u32>, Array<'py, f32>);
    type Spans<'py> = (Input1<'py, i64>, Input1<'py, i64>);

    fn sum_arrays(py: Python<'_>, sums: Sums) -> SumArrays<'_> {
        (sums.totals.into_pyarray(py), sums.bases.into_pyarray(py))
    }

    #[pyclass(frozen, get_all)]
    struct Binned {
        totals: Py<PyArray1<f64>>,
        bases: Py<PyArray1<f64>>,
        records: u64,
        used: u64,
        infinite: u64,
        reaches: Vec<u32>,
        first_widths: Vec<u32>,
        lowest: f32,
        highest: f32,
    }

    #[pyclass(frozen)]
    struct BigWig(epiarbor_io::bbi::BigWig);

    #[pymethods]
    impl BigWig {
        #[new]
        fn new(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
            py.detach(|| epiarbor_io::bbi::BigWig::open(&path)).map(Self).map_err(error)
        }

        fn chromosomes(&self) -> Vec<(String, u32)> {
            self.0.chromosomes()
        }

        fn records<'py>(&self, py: Python<'py>) -> PyResult<Vec<RecordArrays<'py>>> {
            let arrays = |own: Records| {
                (
                    own.starts.into_pyarray(py),
                    own.ends.into_pyarray(py),
                    own.values.into_pyarray(py),
                )
            };
            Ok(run(py, || self.0.records())?.into_iter().map(arrays).collect())
        }

        fn binned(&self, py: Python<'_>, size: u64, missing: Vec<f32>) -> PyResult<Binned> {
            let parts = run(py, || self.0.binned(size, &missing))?;
            let mut sums = Sums::default();
            parts.iter().for_each(|part| sums.append(&part.sums));
            let (totals, bases) = sum_arrays(py, sums);
            Ok(Binned {
                totals: totals.unbind(),
                bases: bases.unbind(),
                records: parts.iter().map(|part| part.records).sum(),
                used: parts.iter().map(|part| part.used).sum(),
                infinite: parts.iter().map(|part| part.infinite).sum(),
                reaches: parts.iter().map(|part| part.reach).collect(),
                first_widths: parts.iter().flat_map(|part| &part.first_widths).copied().collect(),
                lowest: parts.iter().map(|part| part.lowest).fold(f32::INFINITY, f32::min),
                highest: parts.iter().map(|part| part.highest).fold(f32::NEG_INFINITY, f32::max),
            })
        }

        fn region_sums<'py>(
            &self,
            py: Python<'py>,
            firsts: Vec<usize>,
            regions: Spans<'py>,
        ) -> PyResult<SumArrays<'py>> {
            let (starts, ends) = (regions.0.as_slice()?, regions.1.as_slice()?);
            Ok(sum_arrays(py, run(py, || self.0.region_sums(&firsts, starts, ends))?))
        }
    }

    #[pyfunction]
    fn region_sums<'py>(
        py: Python<'py>,
        intervals: Spans<'py>,
        values: Input1<f64>,
        regions: Spans<'py>,
    ) -> PyResult<SumArrays<'py>> {
        let (starts, ends) = (intervals.0.as_slice()?, intervals.1.as_slice()?);
        let values = values.as_slice()?;
        let mut regions = RegionSums::new(regions.0.as_slice()?, regions.1.as_slice()?);
        let sums = run(py, || {
            for ((&start, &end), &value) in starts.iter().zip(ends).zip(values) {
                checkpoint()?;
                regions.add(start, end, value);
            }
            Ok(regions.sums)
        })?;
        Ok(sum_arrays(py, sums))
    }

    #[pyfunction]
    fn bigbed_text<'py>(
        py: Python<'py>,
        stored: &[u8],
        limit: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let text = run(py, || epiarbor_io::bbi::bigbed_text(stored, limit))?;
        Ok(PyBytes::new(py, text.as_bytes()))
    }

    /// `chromosomes` has each one's name, length, first row and the row after its last.
    #[pyfunction]
    fn encode_bigwig<'py>(
        py: Python<'py>,
        chromosomes: Vec<(String, u32, usize, usize)>,
        bins: (Input1<'py, u32>, Input1<'py, u32>),
        values: Input1<'py, f32>,
    ) -> PyResult<Bound<'py, PyBytes>> {
        let (starts, ends, values) = (bins.0.as_slice()?, bins.1.as_slice()?, values.as_slice()?);
        let parts = chromosomes.iter().map(|&(ref name, length, first, stop)| {
            let (starts, ends) = (starts.get(first..stop)?, ends.get(first..stop)?);
            Some(Chromosome { name, length, starts, ends, values: values.get(first..stop)? })
        });
        let parts: Option<Vec<Chromosome<'_>>> = parts.collect();
        let parts = parts.ok_or_else(|| PyIndexError::new_err("a chromosome's rows are absent"))?;
        let file = py.detach(|| epiarbor_io::bbi::encode_bigwig(&parts)).map_err(error)?;
        Ok(PyBytes::new(py, &file))
    }
}
