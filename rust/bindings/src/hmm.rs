//! The hidden Markov model's kernels and its fit.

use std::ops::Range;

use epiarbor_core::hmm::{self as kernels, Chains, Gaussians, Model, Real, Report};
use numpy::{Element, IntoPyArray, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::convert::{Array, error, row_major};
use crate::input::{Input1, Input2};

/// Start, transitions, and means with variances unless the data are costs already.
#[derive(FromPyObject)]
struct Parameters<'py>(
    Input1<'py, f64>,
    Input2<'py, f64>,
    Option<Input2<'py, f64>>,
    Option<Input2<'py, f64>>,
);

impl Parameters<'_> {
    fn model(&self) -> PyResult<Model<'_>> {
        let gaussians = match (&self.2, &self.3) {
            (Some(means), Some(variances)) => {
                Some(Gaussians { means: row_major(means)?, variances: row_major(variances)? })
            }
            _ => None,
        };
        Ok(Model { start: self.0.as_slice()?, transitions: row_major(&self.1)?, gaussians })
    }

    fn owned(&self) -> PyResult<kernels::Parameters> {
        let Model { start, transitions, gaussians } = self.model()?;
        let Gaussians { means, variances } =
            gaussians.unwrap_or(Gaussians { means: &[], variances: &[] });
        let [start, transitions, means, variances] =
            [start, transitions, means, variances].map(Vec::from);
        Ok(kernels::Parameters { start, transitions, means, variances })
    }
}

/// Start, transitions, means and variances, each flat.
type Flat<'py> = [Array<'py, f64>; 4];
/// A model, its log-likelihood, the steps, whether they converged, and the states reseeded.
type Fitted<'py> = (Flat<'py>, f64, usize, bool, usize);

fn flat(py: Python<'_>, model: kernels::Parameters) -> Flat<'_> {
    [model.start, model.transitions, model.means, model.variances].map(|it| it.into_pyarray(py))
}

fn fitted(py: Python<'_>, (model, report): (kernels::Parameters, Report)) -> Fitted<'_> {
    (flat(py, model), report.log_likelihood, report.steps, report.converged, report.reseeds)
}

/// The data's type chooses the kernel's precision.
enum Values<'py> {
    Single(Input2<'py, f32>),
    Double(Input2<'py, f64>),
}

impl<'py> Values<'py> {
    fn of(array: &Bound<'py, PyAny>) -> PyResult<Self> {
        array.extract().map(Self::Single).or_else(|_| array.extract().map(Self::Double))
    }
}

fn chains<'a, T: Real + Element>(
    values: &'a Input2<T>,
    spans: &Input2<i64>,
) -> PyResult<Chains<'a, T>> {
    Chains::new(row_major(values)?, values.shape()[1], ranges(spans)?).map_err(error)
}

fn ranges(spans: &Input2<i64>) -> PyResult<Vec<Range<usize>>> {
    Ok(row_major(spans)?.chunks_exact(2).map(|span| span[0] as usize..span[1] as usize).collect())
}

/// Runs a kernel in the precision of the values.
macro_rules! in_precision {
    ($kernel:path, $values:ident, $spans:ident, $parameters:ident) => {{
        let (py, model) = ($values.py(), $parameters.model()?);
        match Values::of($values)? {
            Values::Single(values) => {
                let chains = chains(&values, &$spans)?;
                run(py, || $kernel(model, &chains))?
            }
            Values::Double(values) => {
                let chains = chains(&values, &$spans)?;
                run(py, || $kernel(model, &chains))?
            }
        }
    }};
}

#[pymodule(submodule)]
pub mod hmm {
    use epiarbor_core::hmm::{self as kernels, Data, Start};
    use numpy::{IntoPyArray, PyUntypedArrayMethods};
    use pyo3::prelude::*;

    use super::{Fitted, Flat, Parameters, Values, chains, fitted, flat};
    use crate::convert::{Array, row_major};
    use crate::input::Input2;
    use crate::runner::run;

    type Floats<'py> = Array<'py, f64>;

    #[pyfunction]
    fn em_step<'py>(
        values: Input2<'py, f64>,
        spans: Input2<i64>,
        parameters: Parameters,
    ) -> PyResult<(Flat<'py>, f64)> {
        let (py, old, floor) = (values.py(), parameters.owned()?, vec![0.0; values.shape()[1]]);
        let data = Data { chains: chains(&values, &spans)?, floor: &floor, free_start: true };
        let step = run(py, || kernels::em_step(&data, &old, 0.0))?;
        Ok((flat(py, step.parameters), step.log_likelihood))
    }

    #[pyfunction]
    fn thinned(spans: Input2<i64>, bins: usize) -> PyResult<Vec<[usize; 2]>> {
        // Only the rows matter, so a column of nothing stands in for the values.
        let spans = super::ranges(&spans)?;
        let nothing = vec![(); spans.iter().map(|span| span.end).max().unwrap_or(0)];
        let sample = kernels::Chains::new(&nothing, 1, spans).map_err(super::error)?.thinned(bins);
        Ok(sample.spans().iter().map(|span| [span.start, span.end]).collect())
    }

    /// Each trial's merit and model. Without `patience`, the one start that `draws` give.
    #[pyfunction]
    fn search<'py>(
        values: Input2<'py, f32>,
        spans: Input2<i64>,
        states: usize,
        patience: Option<usize>,
        tolerance: f64,
        draws: Option<Vec<f64>>,
    ) -> PyResult<Vec<((bool, f64), Flat<'py>)>> {
        let (py, floor) = (values.py(), vec![kernels::VARIANCE_FLOOR; values.shape()[1]]);
        let data = Data { chains: chains(&values, &spans)?, floor: &floor, free_start: false };
        let count = if patience == Some(0) { 2 } else { kernels::TRIALS_PER_ROUND };
        let starts =
            draws.map_or_else(|| Start::fixed(states, count), |it| vec![Start::Scattered(it)]);
        let Some(patience) = patience else {
            let start = run(py, || starts[0].parameters(&data, states))?;
            return Ok(vec![((true, 0.0), flat(py, start))]);
        };
        let trials = run(py, || kernels::search(&data, states, &starts, patience, tolerance))?;
        Ok(trials.into_iter().map(|trial| (trial.merit(), flat(py, trial.parameters))).collect())
    }

    /// `variances` are the tracks' own, which set the floor.
    #[pyfunction]
    fn refine<'py>(
        values: &Bound<'py, PyAny>,
        spans: Input2<i64>,
        parameters: Parameters,
        variances: Vec<f64>,
        most_steps: usize,
        tolerance: f64,
    ) -> PyResult<Fitted<'py>> {
        let floor: Vec<f64> = variances.iter().map(|it| it * kernels::VARIANCE_FLOOR).collect();
        let (py, begin, floor) = (values.py(), parameters.owned()?, &floor[..]);
        let found = match Values::of(values)? {
            Values::Single(values) => {
                let data = Data { chains: chains(&values, &spans)?, floor, free_start: true };
                run(py, || kernels::refine(&data, &begin, most_steps, tolerance))?
            }
            Values::Double(values) => {
                let data = Data { chains: chains(&values, &spans)?, floor, free_start: true };
                run(py, || kernels::refine(&data, &begin, most_steps, tolerance))?
            }
        };
        Ok(fitted(py, found))
    }

    /// The variances of `parameters` are a flat matrix for each state.
    #[pyfunction]
    fn refine_covariances<'py>(
        values: Input2<'py, f64>,
        spans: Input2<i64>,
        parameters: Parameters,
        prior: Vec<f64>,
        is_tied: bool,
        most_steps: usize,
        tolerance: f64,
    ) -> PyResult<Fitted<'py>> {
        let (py, begin, chains) = (values.py(), parameters.owned()?, chains(&values, &spans)?);
        let found = run(py, || {
            kernels::refine_covariances(&chains, begin, &prior, is_tied, most_steps, tolerance)
        })?;
        Ok(fitted(py, found))
    }

    #[pyfunction]
    fn costs<'py>(
        values: Input2<'py, f64>,
        means: Input2<f64>,
        matrices: Input2<f64>,
    ) -> PyResult<Floats<'py>> {
        let (py, columns) = (values.py(), values.shape()[1]);
        let (values, means, matrices) =
            (row_major(&values)?, row_major(&means)?, row_major(&matrices)?);
        Ok(run(py, || kernels::costs(values, columns, means, matrices))?.into_pyarray(py))
    }

    #[pyfunction]
    fn viterbi<'py>(
        values: &Bound<'py, PyAny>,
        spans: Input2<i64>,
        parameters: Parameters,
    ) -> PyResult<Array<'py, i32>> {
        let path = in_precision!(kernels::viterbi, values, spans, parameters);
        Ok(path.into_pyarray(values.py()))
    }

    #[pyfunction]
    fn log_likelihoods<'py>(
        values: Input2<'py, f64>,
        spans: Input2<i64>,
        parameters: Parameters,
    ) -> PyResult<Floats<'py>> {
        let (py, model, chains) = (values.py(), parameters.model()?, chains(&values, &spans)?);
        Ok(run(py, || kernels::log_likelihoods(model, &chains))?.into_pyarray(py))
    }

    #[pyfunction]
    fn posteriors<'py>(
        values: Input2<'py, f64>,
        spans: Input2<i64>,
        parameters: Parameters,
    ) -> PyResult<Floats<'py>> {
        let (py, model, chains) = (values.py(), parameters.model()?, chains(&values, &spans)?);
        Ok(run(py, || kernels::posteriors(model, &chains))?.into_pyarray(py))
    }
}
