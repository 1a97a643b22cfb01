use epiarbor_core::changes::{Model, Readings};
use pyo3::prelude::*;

use crate::convert::{error, row_major};
use crate::input::{Input1, Input2};

/// Parents; the readings' nodes, values, variances and sides; the components; the baseline.
#[derive(FromPyObject)]
struct ModelArrays<'py>(
    Input1<'py, u32>,
    Input1<'py, u32>,
    Input2<'py, f32>,
    Input2<'py, f32>,
    Input2<'py, i8>,
    Input1<'py, f32>,
    (f32, f32),
);

impl ModelArrays<'_> {
    fn view(&self) -> PyResult<Model<'_>> {
        let Self(parents, homes, values, variances, sides, components, baseline) = self;
        let readings = Readings {
            homes: homes.as_slice()?,
            values: row_major(values)?,
            variances: row_major(variances)?,
            sides: row_major(sides)?,
        };
        Model::new(parents.as_slice()?, readings, components.as_slice()?, *baseline).map_err(error)
    }
}

#[pymodule(submodule)]
pub mod changes {
    use epiarbor_core::changes::{self as kernels, Parameters, Posteriors};
    use numpy::IntoPyArray;
    use pyo3::prelude::*;

    use super::ModelArrays;
    use crate::convert::{Array, row_major};
    use crate::input::{Input1, Input2};
    use crate::runner::run;

    #[pyfunction]
    fn fit<'py>(
        py: Python<'py>,
        model: ModelArrays,
        fits_limits: bool,
    ) -> PyResult<[Array<'py, f32>; 2]> {
        let model = model.view()?;
        let Parameters { weights, offsets } = run(py, || kernels::fit(&model, fits_limits))?;
        Ok([weights, offsets].map(|array| array.into_pyarray(py)))
    }

    #[pyfunction]
    fn posteriors<'py>(
        py: Python<'py>,
        model: ModelArrays,
        parameters: [Input1<f32>; 2],
        noise: Input2<f32>,
        threshold: f32,
    ) -> PyResult<[Array<'py, f32>; 5]> {
        let (model, noise) = (model.view()?, row_major(&noise)?);
        let [weights, offsets] = parameters.map(|array| array.as_array().to_vec());
        let parameters = Parameters { weights, offsets };
        let Posteriors { levels, presence, effects, standard_errors, probabilities } =
            run(py, || kernels::posteriors(&model, &parameters, noise, threshold))?;
        let arrays = [levels, presence, effects, standard_errors, probabilities];
        Ok(arrays.map(|array| array.into_pyarray(py)))
    }
}
