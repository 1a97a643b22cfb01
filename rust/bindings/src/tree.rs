//! Trees cross as arrays of parents and branch lengths.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod tree {
    use epiarbor_core::tree::{self as core, Triangle};
    use numpy::PyUntypedArrayMethods;
    use pyo3::prelude::*;

    use crate::convert::{TreeArrays, row_major, tree_arrays};
    use crate::input::{Input1, Input2};
    use crate::runner::run;

    #[pyfunction]
    fn first_flaw(py: Python<'_>, square: Input2<f64>) -> PyResult<Option<(usize, usize)>> {
        let (values, size) = (row_major(&square)?, square.shape()[0]);
        run(py, || core::first_flaw(values, size))
    }

    /// `order` lists the rows by name, which decides ties. `clades` hold places in that order.
    #[pyfunction]
    #[pyo3(signature = (square, order, clades = Vec::new()))]
    fn neighbor_joining<'py>(
        py: Python<'py>,
        square: Input2<f64>,
        order: Input1<u32>,
        clades: Vec<Vec<usize>>,
    ) -> PyResult<TreeArrays<'py>> {
        let (square, order) = (row_major(&square)?, order.as_slice()?);
        let tree =
            run(py, || core::constrained_joining(Triangle::from_square(square, order)?, &clades))?;
        Ok(tree_arrays(py, tree.with_leaf_numbers(order)))
    }
}
