//! Depth-matched distances and bootstrap trees, which share their pair counts.

use pyo3::prelude::*;

#[pymodule(submodule)]
pub mod depth {
    use epiarbor_core::depth::{self as core, Comparison, Gains, RankedMatrix, Threshold};
    use epiarbor_core::tree::{Triangle, constrained_joining, neighbor_joining, replicate_trees};
    use epiarbor_core::{ensure, search};
    use numpy::{Element, IntoPyArray};
    use pyo3::prelude::*;

    use crate::convert::{Array, bit_matrix, row_major};
    use crate::input::{Input1, Input2};
    use crate::runner::run;

    /// The fields of `epiarbor.phylo.distances.pair_counts.RankedMatrix`.
    #[derive(FromPyObject)]
    struct RankedArrays<'py> {
        bits: Input2<'py, u64>,
        columns: usize,
        rows: Vec<usize>,
        by_name: Vec<usize>,
        cell_types: Option<Vec<usize>>,
        finer_steps: u8,
        levels: Vec<Input1<'py, u8>>,
        thresholds: Vec<(usize, usize, f64)>,
        mask: bool,
        metric: String,
    }

    /// The average and each threshold's distances as flat squares, and the thresholds' weights.
    type Squares<'py> = (Array<'py, f64>, Vec<Array<'py, f64>>, Vec<f64>);

    fn slices<'a, T: Element>(arrays: &'a [Input1<T>]) -> PyResult<Vec<&'a [T]>> {
        arrays.iter().map(|array| Ok(array.as_slice()?)).collect()
    }

    fn arrays<T: Element>(py: Python<'_>, vectors: Vec<Vec<T>>) -> Vec<Array<'_, T>> {
        vectors.into_iter().map(|values| values.into_pyarray(py)).collect()
    }

    fn with_matrix<T: Send>(
        py: Python<'_>,
        given: &RankedArrays,
        work: impl FnOnce(&RankedMatrix) -> epiarbor_core::Result<T> + Send,
    ) -> PyResult<T> {
        let RankedArrays { rows, thresholds, mask, .. } = given;
        let (matrix, levels) = (bit_matrix(&given.bits, given.columns)?, slices(&given.levels)?);
        let thresholds =
            thresholds.iter().map(|&(depth, members, weight)| Threshold { depth, members, weight });
        let thresholds: Vec<_> = thresholds.collect();
        let finer_steps = given.finer_steps;
        let gains = given.cell_types.clone().map(|cell_types| Gains { cell_types, finer_steps });
        run(py, || {
            let mut ranked = RankedMatrix::raw(matrix, rows)?;
            if let Some(gains) = gains {
                ranked = ranked.with_gains(gains)?;
            }
            work(&if thresholds.is_empty() {
                ranked
            } else {
                ranked.with_thresholds(levels, thresholds, *mask)?
            })
        })
    }

    fn with_comparison<T: Send>(
        py: Python<'_>,
        given: &RankedArrays,
        totals: &[Input1<u32>],
        work: impl FnOnce(&Comparison, &[usize]) -> epiarbor_core::Result<T> + Send,
    ) -> PyResult<T> {
        let (RankedArrays { rows, by_name, metric, .. }, totals) = (given, slices(totals)?);
        with_matrix(py, given, |ranked| {
            ensure(by_name.iter().all(|&row| row < rows.len()), "there is no such row")?;
            work(&Comparison::new(ranked, &totals, metric.parse()?)?, by_name)
        })
    }

    #[pyfunction]
    fn levels<'py>(
        py: Python<'py>,
        words: Input2<u64>,
        columns: usize,
        rows: Vec<usize>,
        rankings: Vec<Input1<u32>>,
        depths: Vec<Vec<usize>>,
    ) -> PyResult<Vec<Array<'py, u8>>> {
        let (matrix, rankings) = (bit_matrix(&words, columns)?, slices(&rankings)?);
        let levels = run(py, || RankedMatrix::raw(matrix, &rows)?.levels(&rankings, &depths))?;
        Ok(arrays(py, levels))
    }

    #[pyfunction]
    fn totals<'py>(py: Python<'py>, ranked: RankedArrays) -> PyResult<Vec<Array<'py, u32>>> {
        Ok(arrays(py, with_matrix(py, &ranked, core::totals)?))
    }

    #[pyfunction]
    fn distances<'py>(
        py: Python<'py>,
        ranked: RankedArrays,
        totals: Vec<Input1<u32>>,
    ) -> PyResult<Squares<'py>> {
        let (mean, thresholds, weights) = with_comparison(py, &ranked, &totals, |all, _| {
            let thresholds = all.threshold_distances().map(|threshold| Ok(threshold?.to_square()));
            let thresholds = thresholds.collect::<epiarbor_core::Result<_>>()?;
            Ok((all.distances()?.to_square(), thresholds, all.weights().to_vec()))
        })?;
        Ok((mean.into_pyarray(py), arrays(py, thresholds), weights))
    }

    #[pyfunction]
    fn contributions<'py>(
        py: Python<'py>,
        ranked: RankedArrays,
        totals: Vec<Input1<u32>>,
        bounds: Vec<usize>,
    ) -> PyResult<Vec<Array<'py, f32>>> {
        let falls = with_comparison(py, &ranked, &totals, |all, by_name| {
            all.contributions(&bounds, by_name)
        })?;
        Ok(arrays(py, falls))
    }

    /// The parents of all replicate trees, end to end. Leaves are numbered by name.
    #[pyfunction]
    fn replicates<'py>(
        py: Python<'py>,
        triangle: Input1<f64>,
        leaves: usize,
        contributions: Vec<Input1<f32>>,
        counts: Input2<u32>,
        minimum_evolution: bool,
        clades: Vec<Vec<usize>>,
    ) -> PyResult<Array<'py, i32>> {
        let (triangle, counts) = (triangle.as_slice()?, row_major(&counts)?);
        let contributions = slices(&contributions)?;
        let build = |distances: Triangle| match minimum_evolution {
            true => {
                search::minimum_evolution(&distances.to_square(), &neighbor_joining(distances)?)
            }
            false => constrained_joining(distances, &clades),
        };
        let trees = run(py, || {
            let whole = Triangle::new(triangle.to_vec(), leaves)?;
            replicate_trees(&whole, &contributions, counts, build)
        })?;
        let parents = trees.into_iter().flat_map(|tree| tree.into_parts().0);
        Ok(parents.collect::<Vec<_>>().into_pyarray(py))
    }
}
