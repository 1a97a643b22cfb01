use rand::Rng;

use super::interchanges::{interchanged, ranked};
use super::model::CATEGORIES;
use super::*;
use crate::bits::{BitMatrix, row_words};
use crate::random::stream;
use crate::tree::Tree;

const LIBRARIES: usize = 5;

/// Columns as numbers, with a bit for each library.
fn packed(columns: &[usize]) -> Vec<u64> {
    let width = row_words(columns.len());
    let mut words = vec![0; LIBRARIES * width];
    for (at, column) in columns.iter().enumerate() {
        for library in 0..LIBRARIES {
            words[library * width + at / 64] |= (*column as u64 >> library & 1) << (at % 64);
        }
    }
    words
}

/// Checks both models on random data, with parameters far from any optimum.
fn with_each_model(is_conditioned: bool, check: impl Fn(&Objective, &Fit, &[usize])) {
    let mut random = stream(0, 0);
    let data: Vec<_> = (0..300).map(|_| random.random_range(1..1 << LIBRARIES)).collect();
    for classes in [1, 2] {
        let class_of: Vec<_> = (0..data.len()).map(|at| (at % classes) as u32).collect();
        let (words, none) = (packed(&data), packed(&vec![0; classes]));
        let unobserved = (BitMatrix::new(&none, classes).expect("bits"), &class_of[..classes]);
        let matrix = BitMatrix::new(&words, data.len()).expect("bits");
        let columns =
            Columns::new(matrix, &class_of, is_conditioned.then_some(unobserved)).expect("columns");
        let (model, parents): (Box<dyn Model>, _) = if classes == 1 {
            (Box::new(GammaRates::new(&columns)), vec![5, 5, 6, 7, 7, 6, 7, -1])
        } else {
            let noise = LibraryNoise::new(&columns, vec![0, 1, 1, 2, 3], &[20.0, 1e9]);
            (Box::new(noise.expect("noise")), vec![4, 5, 4, 5, 5, -1])
        };
        let lengths = parents.iter().map(|_| random.random_range(0.1..1.0)).collect();
        let parameters = model.initial().iter().map(|x| x + random.random::<f64>()).collect();
        let objective = Objective { columns: &columns, model: &*model, tolerance: 0.01 };
        let fit = objective.at(Tree::new(parents, lengths).expect("tree"), parameters);
        check(&objective, &fit.expect("fit"), &data);
    }
}

/// The chance of a column, summed over all states of the other nodes.
fn enumerated(fit: &Fit, class: usize, column: usize) -> f64 {
    let (process, nodes) = (&fit.process, fit.process.graph.nodes());
    let parents: Vec<_> = process.graph.branches().map(|(_, parent)| parent).collect();
    let mut total = 0.0;
    for category in class * CATEGORIES..(class + 1) * CATEGORIES {
        for states in (0..1 << (nodes - LIBRARIES)).map(|hidden| hidden << LIBRARIES | column) {
            let branch = |node: usize| {
                let above = parents.get(node).map_or(0, |parent| states >> parent & 1);
                let change = process.chances[category * nodes + node][above];
                if states >> node & 1 == above { 1.0 - change } else { change }
            };
            total += process.categories[category].share * (0..nodes).map(branch).product::<f64>();
        }
    }
    total
}

#[test]
fn the_likelihood_is_the_sum_over_all_histories() {
    with_each_model(true, |objective, fit, data| {
        let log = |(&column, &class): (&usize, &u32)| {
            let chance = |column| enumerated(fit, class as usize, column);
            (chance(column) / (1.0 - chance(0))).ln()
        };
        let total: f64 = data.iter().zip(objective.columns.classes).map(log).sum();
        assert!((fit.log_likelihood() - total).abs() < 1e-6);
    });
}

#[test]
fn gradients_are_those_of_the_objective() {
    with_each_model(true, |objective, fit, _| {
        let slopes = objective.slopes(fit);
        assert_eq!(slopes.len(), fit.coordinates().len());
        for (at, slope) in slopes.iter().enumerate() {
            let value = |step: f64| {
                let mut coordinates = fit.coordinates();
                coordinates[at] += step;
                objective.moved(fit, &coordinates).expect("fit").value
            };
            assert!(((value(1e-4) - value(-1e-4)) / 2e-4 - slope.gradient).abs() < 1e-3, "{at}");
        }
    });
}

#[test]
fn an_interchange_gains_what_the_new_tree_scores() {
    with_each_model(false, |objective, fit, _| {
        let all = ranked(objective, fit).expect("gains");
        assert_eq!(all.len(), 2 * (fit.tree.leaves() - 3));
        for interchange in all {
            let tree = interchanged(&fit.tree, &[interchange]).expect("tree");
            let moved = objective.at(tree, fit.parameters.clone()).expect("fit");
            assert!((moved.value - fit.value - interchange.gain).abs() < 1e-6);
        }
    });
}

#[test]
fn an_exponential_distribution_has_its_known_rates() {
    // The mean beyond x is x + 1, and the quartiles are -ln(1 - p).
    let beyond = |share: f64| if share > 0.0 { share * (1.0 - share.ln()) } else { 0.0 };
    for (part, rate) in gamma::rates(1.0).into_iter().enumerate() {
        let share = 1.0 - part as f64 / 4.0;
        assert!((rate - 4.0 * (beyond(share) - beyond(share - 0.25))).abs() < 1e-9);
    }
}
