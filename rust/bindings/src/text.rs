//! Inflates files, and reads the rows of their text.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod text {
    use std::borrow::Cow;
    use std::io::Cursor;
    use std::mem::MaybeUninit;
    use std::path::PathBuf;

    use epiarbor_core::Error;
    use epiarbor_io::inflate::{self, Input, Members, Pieces};
    use epiarbor_io::rows::{self, Kind, Values};
    use numpy::IntoPyArray;
    use pyo3::exceptions::PyValueError;
    use pyo3::prelude::*;
    use pyo3::pybacked::PyBackedBytes;
    use pyo3::types::{PyBytes, PyCapsule};

    use crate::convert::{Array, error};
    use crate::runner::run;

    #[pymodule_export]
    const LONGEST_LINE: usize = inflate::LONGEST_LINE;

    /// The content of a file that is plain, or gzip of at most `limit` bytes that inflates at once.
    #[pyfunction]
    fn inflated<'py>(
        stored: Bound<'py, PyBytes>,
        limit: usize,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let py = stored.py();
        if !inflate::is_compressed(stored.as_bytes()) {
            return Ok(Some(stored.into_any()));
        }
        let members = Members::of_file(stored.as_bytes()).filter(|it| it.size() <= limit);
        let Some(members) = members else { return Ok(None) };
        // SAFETY: from a null pointer, Python makes bytes of this size for the caller to fill. No
        // one else sees them until they are filled.
        let (content, room) = unsafe {
            let new = pyo3::ffi::PyBytes_FromStringAndSize(std::ptr::null(), members.size() as _);
            let content = Bound::from_owned_ptr_or_err(py, new)?;
            let start = pyo3::ffi::PyBytes_AsString(new).cast::<MaybeUninit<u8>>();
            (content, std::slice::from_raw_parts_mut(start, members.size()))
        };
        run(py, || match members.inflate(room) {
            Err(Error::Invalid(_)) => Ok(false),
            outcome => outcome.map(|()| true),
        })
        .map(|is_filled| is_filled.then_some(content))
    }

    #[derive(FromPyObject)]
    enum File {
        Stored(PyBackedBytes),
        Path(PathBuf),
    }

    #[pyclass]
    struct Stream(Pieces);

    #[pymethods]
    impl Stream {
        #[new]
        fn new(py: Python<'_>, file: File) -> PyResult<Self> {
            let input = py.detach(|| match file {
                File::Stored(stored) => Input::new(Cursor::new(stored)),
                File::Path(path) => Input::open(&path),
            });
            Ok(Self(Pieces::new(input.map_err(error)?)))
        }

        fn read<'py>(&mut self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
            Ok(PyBytes::new(py, run(py, || self.0.read())?))
        }

        fn head<'py>(&mut self, py: Python<'py>, size: usize) -> PyResult<Bound<'py, PyBytes>> {
            Ok(PyBytes::new(py, run(py, || self.0.head(size))?))
        }

        fn checksum(&self) -> String {
            self.0.input().checksum()
        }

        fn stored_bytes(&self) -> u64 {
            self.0.input().stored_bytes()
        }
    }

    #[pyfunction]
    fn is_plain_ascii(py: Python<'_>, text: &[u8]) -> bool {
        py.detach(|| rows::is_plain_ascii(text))
    }

    #[pyfunction]
    fn count_lines(py: Python<'_>, text: &[u8]) -> usize {
        py.detach(|| rows::count_lines(text))
    }

    #[pyfunction]
    #[pyo3(signature = (line, numbered_by = None))]
    fn holds_data(line: &str, numbered_by: Option<char>) -> bool {
        let line = line.as_bytes();
        rows::holds_data(line)
            || numbered_by.is_some_and(|it| rows::is_numbered_row(line, it as u8))
    }

    #[pyfunction]
    fn split_fields(line: &str, separator: char) -> Vec<String> {
        let fields = rows::split_fields(line.as_bytes(), separator as u8);
        fields.map(|field| String::from_utf8_lossy(&rows::cleaned(field)).into_owned()).collect()
    }

    /// The lines from `offset` on that hold data, and their numbers from 0.
    #[pyfunction]
    fn data_lines<'py>(
        py: Python<'py>,
        text: &[u8],
        offset: usize,
    ) -> PyResult<(Array<'py, u32>, Arrow)> {
        let lines = py.detach(|| rows::data_lines(text.get(offset..).unwrap_or_default()));
        let (numbers, lines) = lines.map_err(error)?;
        Ok((numbers.into_pyarray(py), Arrow(lines)))
    }

    #[pyfunction]
    fn wig_as_bedgraph<'py>(
        py: Python<'py>,
        wig: &[u8],
        limit: usize,
    ) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, run(py, || rows::wig_as_bedgraph(wig, limit))?.as_bytes()))
    }

    #[pyclass(frozen)]
    struct Arrow(rows::ArrayData);

    #[pymethods]
    impl Arrow {
        #[pyo3(signature = (requested_schema = None))]
        fn __arrow_c_array__<'py>(
            &self,
            py: Python<'py>,
            #[allow(unused_variables)] requested_schema: Option<Bound<'py, PyAny>>,
        ) -> PyResult<(Bound<'py, PyCapsule>, Bound<'py, PyCapsule>)> {
            let (schema, array) = rows::exported(&self.0).map_err(error)?;
            Ok((
                PyCapsule::new_with_value(py, schema, c"arrow_schema")?,
                PyCapsule::new_with_value(py, array, c"arrow_array")?,
            ))
        }
    }

    #[pyclass(frozen)]
    struct Keys(rows::Names);

    #[pymethods]
    impl Keys {
        #[new]
        fn new(names: Vec<String>) -> Self {
            Self(rows::Names::listed(&names))
        }
    }

    /// The rows of a table: the text from the first on, that line's number, and the layout.
    #[pyclass(frozen)]
    struct Rows {
        text: PyBackedBytes,
        offset: usize,
        first_line: usize,
        layout: rows::Layout,
    }

    #[pymethods]
    impl Rows {
        #[new]
        #[allow(clippy::too_many_arguments, reason = "Python names them")]
        fn new(
            text: PyBackedBytes,
            offset: usize,
            first_line: usize,
            separator: char,
            width: usize,
            short_rows: bool,
            header: Option<String>,
            numbered_rows: bool,
            missing: Vec<String>,
        ) -> Self {
            let separator = separator as u8;
            let layout =
                rows::Layout { separator, width, short_rows, header, numbered_rows, missing };
            Self { offset: offset.min(text.len()), text, first_line, layout }
        }

        fn line_of(&self, row: usize) -> Option<usize> {
            self.layout.rows(self.body()).nth(row).map(|(number, _)| self.first_line + number)
        }

        fn spread(&self, count: usize) -> Vec<Cow<'_, str>> {
            self.layout
                .spread(self.body(), count)
                .into_iter()
                .map(String::from_utf8_lossy)
                .collect()
        }

        fn columns(
            &self,
            py: Python<'_>,
            columns: Vec<(usize, String, Option<Py<Keys>>)>,
        ) -> PyResult<Vec<(Option<Arrow>, Vec<String>)>> {
            let mut wanted = Vec::new();
            for (index, kind, keys) in &columns {
                let kind = match (kind.as_str(), keys) {
                    ("text", _) => Kind::Text,
                    ("label", _) => Kind::Label,
                    ("key", Some(keys)) => Kind::Key(&keys.get().0),
                    ("integer", _) => Kind::Integer,
                    ("number", _) => Kind::Number,
                    _ => return Err(PyValueError::new_err(format!("cannot read {kind} columns"))),
                };
                wanted.push(rows::Column { index: *index, kind });
            }
            let read =
                run(py, || rows::parse(self.body(), self.first_line, &self.layout, &wanted))?;
            let converted = |values| match values {
                Values::Array(array) => (Some(Arrow(array)), Vec::new()),
                Values::Labels(codes, labels) => (Some(Arrow(codes)), labels),
                Values::Odd => (None, Vec::new()),
            };
            Ok(read.into_iter().map(converted).collect())
        }

        fn matrix<'py>(
            &self,
            py: Python<'py>,
            indices: Vec<usize>,
        ) -> PyResult<(Array<'py, f32>, usize, Vec<bool>)> {
            let parse = || rows::parse_matrix(self.body(), self.first_line, &self.layout, &indices);
            let matrix = run(py, parse)?;
            Ok((matrix.values.into_pyarray(py), matrix.rows, matrix.is_odd))
        }
    }

    impl Rows {
        fn body(&self) -> &[u8] {
            &self.text[self.offset..]
        }
    }
}
