use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod likelihood {
    use epiarbor_core::likelihood::{self as kernels, Columns, GammaRates, LibraryNoise};
    use epiarbor_core::likelihood::{Model, Objective};
    use numpy::IntoPyArray;
    use pyo3::prelude::*;

    use crate::convert::{Array, TreeArrays, bit_matrix, row_major, tree_arrays, tree_from};
    use crate::input::{Input1, Input2};
    use crate::runner::run;

    /// A packed matrix, and the class of each of its columns.
    type Classed<'py> = (Input2<'py, u64>, Input1<'py, u32>);
    /// The tree, its log-likelihood and supports, the replicates' parents, the libraries' errors.
    type Found<'py> = (TreeArrays<'py>, f64, Array<'py, f64>, Array<'py, i32>, Array<'py, f64>);

    /// Without `perturbations`, the search ends at the optimum nearest to its first start.
    #[pyfunction]
    #[expect(clippy::too_many_arguments)]
    fn search<'py>(
        py: Python<'py>,
        observed: Classed,
        unobserved: Option<Classed>,
        noise: Option<(Vec<usize>, Vec<f64>)>,
        starts: Vec<(Input1<i32>, Input1<f64>)>,
        tolerance: f64,
        perturbations: Option<usize>,
        resamples: (Input1<u32>, Input2<u32>),
        seed: u64,
    ) -> PyResult<Found<'py>> {
        let classes = observed.1.as_slice()?;
        let matrix = bit_matrix(&observed.0, classes.len())?;
        let unobserved = match &unobserved {
            Some((bits, classes)) => {
                let classes = classes.as_slice()?;
                Some((bit_matrix(bits, classes.len())?, classes))
            }
            None => None,
        };
        let starts = starts.into_iter().map(|(parents, lengths)| tree_from(parents, lengths));
        let starts = starts.collect::<PyResult<Vec<_>>>()?;
        let (blocks, draws) = (resamples.0.as_slice()?, row_major(&resamples.1)?);
        let (tree, fit, supports) = run(py, || {
            let columns = Columns::new(matrix, classes, unobserved)?;
            let model: Box<dyn Model> = match noise {
                Some((leaves, ranks)) => Box::new(LibraryNoise::new(&columns, leaves, &ranks)?),
                None => Box::new(GammaRates::new(&columns)),
            };
            let objective = Objective { columns: &columns, model: &*model, tolerance };
            let fit = match (perturbations, starts.first()) {
                (None, Some(start)) => kernels::local_optimum(&objective, start.clone())?,
                _ => kernels::search(&objective, &starts, perturbations.unwrap_or(0), seed)?,
            };
            let supports = kernels::local_supports(&columns, &fit, blocks, draws, seed)?;
            Ok((fit.tree_of_changes()?, fit, supports))
        })?;
        let replicates = supports.replicates.into_iter().flat_map(|tree| tree.into_parts().0);
        Ok((
            tree_arrays(py, tree),
            fit.log_likelihood(),
            supports.percentages.into_pyarray(py),
            replicates.collect::<Vec<_>>().into_pyarray(py),
            fit.errors().into_flattened().into_pyarray(py),
        ))
    }
}
