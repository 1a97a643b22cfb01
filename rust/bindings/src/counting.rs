//! Counts of reads and fragments, and sums of sparse matrices over groups of cells.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod counting {
    use std::path::PathBuf;
    use std::sync::{Mutex, PoisonError};
    use std::time::{Duration, Instant};

    use epiarbor_core::counting::{self as core, Compressed, Span};
    use epiarbor_core::ensure;
    use epiarbor_io::bam::{self, Counting, Samples, Tally};
    use numpy::{IntoPyArray, PyReadwriteArray1, PyReadwriteArray2};
    use pyo3::prelude::*;
    use pyo3::pybacked::PyBackedBytes;

    use crate::convert::{Array, error};
    use crate::input::Input1;
    use crate::runner::run;

    const PROGRESS_INTERVAL: Duration = Duration::from_millis(200);

    /// Adds lines of a sparse matrix to `sums`: groups by features if the lines are cells, and
    /// else those features by groups.
    #[pyfunction]
    fn add_lines(
        py: Python<'_>,
        part: (Input1<i64>, Input1<i32>, Input1<f32>),
        groups: Input1<i32>,
        are_cells: bool,
        mut sums: PyReadwriteArray2<f32>,
    ) -> PyResult<()> {
        let (bounds, indices, values) =
            (part.0.as_slice()?, part.1.as_slice()?, part.2.as_slice()?);
        let (part, groups) = (Compressed { bounds, indices, values }, groups.as_slice()?);
        let width = sums.as_array().ncols();
        let sums = sums.as_slice_mut()?;
        let add = if are_cells { core::add_cells } else { core::add_features };
        run(py, || add(&part, groups, width, sums))
    }

    /// Adds entries of a Matrix Market file to `sums`, which is groups by features.
    #[pyfunction]
    fn add_entries(
        py: Python<'_>,
        entries: (Input1<i64>, Input1<i64>, Input1<f64>),
        groups: Input1<i32>,
        mut sums: PyReadwriteArray2<f32>,
    ) -> PyResult<()> {
        let (cells, features) = (entries.0.as_slice()?, entries.1.as_slice()?);
        let places = cells.iter().copied().zip(features.iter().copied());
        let entries = places.zip(entries.2.as_slice()?.iter().copied());
        let width = sums.as_array().ncols();
        let (groups, sums) = (groups.as_slice()?, sums.as_slice_mut()?);
        py.detach(|| core::add_entries(entries, groups, width, sums)).map_err(error)
    }

    #[pyfunction]
    fn inflate_chunks(
        py: Python<'_>,
        chunks: Vec<PyBackedBytes>,
        shuffled: usize,
        mut into: PyReadwriteArray1<u8>,
    ) -> PyResult<()> {
        let chunks: Vec<&[u8]> = chunks.iter().map(AsRef::as_ref).collect();
        let bytes = into.as_slice_mut()?;
        run(py, || epiarbor_io::chunks::inflate_chunks(&chunks, shuffled, bytes))
    }

    /// The chromosomes' numbers, the starts and the ends of intervals.
    type Intervals<'py> = (Input1<'py, u32>, Input1<'py, i64>, Input1<'py, i64>);

    /// The number of intervals, and a function that gives each.
    fn spans<'a>(of: &'a Intervals) -> PyResult<(usize, impl Fn(usize) -> Span + Sync + use<'a>)> {
        let (chromosomes, starts, ends) = (of.0.as_slice()?, of.1.as_slice()?, of.2.as_slice()?);
        let is_even = chromosomes.len() == starts.len() && starts.len() == ends.len();
        let have_bases = starts.iter().zip(ends).all(|(start, end)| (0..*end).contains(start));
        ensure(is_even && have_bases, "an interval has no bases").map_err(error)?;
        Ok((starts.len(), |row: usize| Span {
            chromosome: chromosomes[row] as usize,
            start: starts[row] as u64,
            end: ends[row] as u64,
        }))
    }

    /// The counts of all files so far.
    #[pyclass(frozen)]
    struct Counter(core::Counter);

    #[pymethods]
    impl Counter {
        #[staticmethod]
        fn in_regions(regions: Intervals, samples: usize, at_centres: bool) -> PyResult<Self> {
            let (count, span) = spans(&regions)?;
            let regions: Vec<_> = (0..count).map(span).collect();
            core::Counter::in_regions(&regions, samples, at_centres).map(Self).map_err(error)
        }

        #[staticmethod]
        fn in_tiles(size: u64, samples: usize, most_bytes: usize) -> PyResult<Self> {
            core::Counter::in_tiles(size, samples, most_bytes).map(Self).map_err(error)
        }

        /// Counts the fragments whose sample is not -1, and returns how many end in a region.
        fn add_fragments(
            &self,
            py: Python<'_>,
            fragments: Intervals,
            samples: Input1<i32>,
        ) -> PyResult<usize> {
            let ((count, span), samples) = (spans(&fragments)?, samples.as_slice()?);
            let fragment = |row| Some((span(row), u32::try_from(*samples.get(row)?).ok()?));
            run(py, || self.0.add_fragments(count, fragment))
        }

        /// The rows' chromosomes and numbers, and samples by rows, flat.
        fn finish<'py>(
            &self,
            py: Python<'py>,
            order: Vec<usize>,
        ) -> (Array<'py, u32>, Array<'py, u64>, Array<'py, f32>) {
            let (chromosomes, rows, sums) = py.detach(|| self.0.finish(&order));
            (chromosomes.into_pyarray(py), rows.into_pyarray(py), sums.into_pyarray(py))
        }
    }

    #[pyfunction]
    fn bam_references(py: Python<'_>, path: PathBuf) -> PyResult<Vec<(String, u32)>> {
        run(py, || Ok(bam::Bam::open(&path)?.references))
    }

    #[pyfunction]
    fn bam_barcodes(py: Python<'_>, path: PathBuf) -> PyResult<Vec<String>> {
        run(py, || bam::Bam::open(&path)?.first_barcodes())
    }

    #[derive(FromPyObject)]
    enum Whose {
        Sample(u32),
        Cells(Vec<String>, Vec<u32>),
    }

    /// A BAM file, as far as it has been counted.
    #[pyclass]
    struct Bam {
        file: Mutex<bam::Bam>,
        counting: Counting,
    }

    #[pymethods]
    impl Bam {
        #[new]
        fn new(
            py: Python<'_>,
            path: PathBuf,
            chromosomes: Vec<usize>,
            whose: Whose,
            min_mapq: u8,
        ) -> PyResult<Self> {
            let samples = match whose {
                Whose::Sample(sample) => Samples::One(sample),
                Whose::Cells(codes, samples) => Samples::by_barcode(codes.into_iter().zip(samples)),
            };
            let file = Mutex::new(run(py, || bam::Bam::open(&path))?);
            Ok(Self { file, counting: Counting { chromosomes, samples, min_mapq } })
        }

        /// Counts for a moment. Returns the stored bytes read so far, or None at the file's end.
        fn count(&mut self, py: Python<'_>, into: &Counter) -> PyResult<Option<u64>> {
            let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
            let (counting, start) = (&self.counting, Instant::now());
            run(py, || {
                while file.count_some(counting, &into.0)? {
                    if start.elapsed() > PROGRESS_INTERVAL {
                        return Ok(Some(file.input.stored_bytes()));
                    }
                }
                Ok(None)
            })
        }

        /// What became of the records, the barcodes that had a read, and the file's checksum.
        fn outcome(&mut self) -> (Tally, Vec<String>, String) {
            let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
            (file.tally, self.counting.samples.seen(), file.input.checksum())
        }
    }
}
