//! The first few iterations of two loops, with the other loops and the sizes held fixed.

use std::collections::BTreeSet;

use ir::{Affine, Condition, Nest, Statement, StatementId, VarId, VarKind};
use itertools::Itertools;
use opt::count::{Sizes, value_of};
use opt::dependence::Analysis;
use opt::transform::leaves;

use crate::user_steps::Snapshot;

/// The value of each size, and the most iterations that are taken of a loop.
const SIDE: i64 = 8;
/// The plane's two loops are chosen among this many innermost ones.
const SPANNING: usize = 3;
const MOST_BODIES: usize = 3;

#[derive(Clone)]
pub struct Plane<'a> {
    pub nest: &'a Nest,
    pub analysis: &'a Analysis,
    sizes: Sizes,
    /// The deepest statements. Those that stay together under all steps are one body, and share their points.
    pub bodies: Vec<Vec<StatementId>>,
    /// The depths of the loops that span it.
    spanning: Vec<usize>,
    pub points: Vec<Point>,
}

/// One iteration of a body.
#[derive(Clone)]
pub struct Point {
    pub body: usize,
    pub counters: Vec<i64>,
}

impl<'a> Plane<'a> {
    /// One for each pair of loops, the outermost first. A single loop gives a line.
    pub fn all(history: &'a [Snapshot]) -> Vec<Self> {
        let (nest, analysis) = (history[0].nest(), history[0].analysis());
        let (sizes, bodies) = (sizes(nest), bodies(history));
        let blank = Self { nest, analysis, sizes, bodies, spanning: vec![], points: vec![] };
        let depth = blank.statements().next().map_or(0, |stmt| stmt.loops.len());
        let points = (0..blank.bodies.len()).flat_map(|body| blank.iterations(body)).collect_vec();
        let choices = (depth.saturating_sub(SPANNING)..depth).combinations(depth.clamp(1, 2));
        choices.filter_map(|spanning| Self { spanning, ..blank.clone() }.cut(&points)).collect()
    }

    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.bodies.iter().flatten().map(|&id| &self.analysis.statements[id])
    }

    /// Whether it is more than a line.
    pub fn is_wide(&self) -> bool {
        let varies = |&depth: &usize| !self.points.iter().map(|point| point.counters[depth]).all_equal();
        self.spanning.len() == 2 && self.spanning.iter().all(varies)
    }

    /// The counters that span it, for a body.
    pub fn axes(&self, body: usize) -> Vec<VarId> {
        self.spanning.iter().map(|&depth| self.leader(body).loops[depth].counter).collect()
    }

    /// The sizes and the counters that are held fixed.
    pub fn constants(&self) -> Vec<(String, i64)> {
        let (point, nest) = (&self.points[0], self.nest);
        let indices =
            self.statements().flat_map(Statement::references).filter_map(|own| own.access.indices());
        let mut used: BTreeSet<_> = indices.flatten().flat_map(|index| index.vars()).collect();
        used.extend(self.statements().flat_map(|stmt| stmt.domain.vars()));
        let used = used.into_iter().flat_map(|var| nest.needs(var).into_iter().chain([var])).unique();
        let sizes = used.filter_map(|var| match &nest.vars[var].kind {
            VarKind::Input(origin) => Some((origin.to_string(), self.sizes[&origin.to_string()])),
            _ => None,
        });
        let counters = self.leader(point.body).counters().into_iter().zip(point.counters.clone());
        let fixed = counters.filter(|(var, _)| !self.axes(point.body).contains(var));
        sizes.chain(fixed.map(|(var, value)| (nest.vars[var].name.clone(), value))).collect()
    }

    /// None if it depends on data.
    pub fn value(&self, value: &Affine, point: &Point) -> Option<i64> {
        value.substitute(&|var| self.variable(var, point)).as_constant()
    }

    pub fn holds(&self, condition: &Condition, point: &Point) -> bool {
        condition.substitute(&|var| self.variable(var, point)).as_constant() == Some(true)
    }

    fn variable(&self, var: VarId, point: &Point) -> Option<Affine> {
        let depth = self.leader(point.body).loops.iter().position(|each| each.counter == var);
        let value = depth.map_or_else(
            || value_of(self.nest, var, &self.sizes),
            |level| point.counters.get(level).copied(),
        );
        value.map(Affine::from)
    }

    fn leader(&self, body: usize) -> &Statement {
        &self.analysis.statements[self.bodies[body][0]]
    }

    fn iterations(&self, body: usize) -> Vec<Point> {
        let loops = &self.leader(body).loops;
        let mut points = vec![Point { body, counters: vec![] }];
        for (depth, each) in loops.iter().enumerate() {
            let ((start, condition), most) =
                (each.bounds(), if depth + SPANNING < loops.len() { 2 } else { SIDE });
            let inside = |outer: &Point| {
                let values = self.value(start, outer).into_iter().cartesian_product(0..most);
                let counters =
                    values.map(|(first, nth)| [&outer.counters[..], &[first + nth * each.step]].concat());
                let points = counters.map(|counters| Point { body, counters });
                points.take_while(|point| self.holds(condition, point)).collect_vec()
            };
            points = points.iter().flat_map(inside).collect();
        }
        points.retain(|point| {
            self.bodies[body].iter().any(|&id| self.holds(&self.analysis.statements[id].domain, point))
        });
        points
    }

    /// Fixes the other loops' counters at the values that leave the most points.
    fn cut(self, points: &[Point]) -> Option<Self> {
        let is_fixed = |depth: &usize| !self.spanning.contains(depth);
        let others = |point: &Point| {
            (0..point.counters.len()).filter(is_fixed).map(|at| point.counters[at]).collect_vec()
        };
        let cuts = points.iter().cloned().into_group_map_by(others);
        let (_, points) =
            cuts.into_iter().min_by_key(|(fixed, points)| (usize::MAX - points.len(), fixed.clone()))?;
        Some(Self { points, ..self })
    }
}

/// The sample's sizes. One that appears only in lower bounds is 1, so that the loops have iterations.
fn sizes(nest: &Nest) -> Sizes {
    let (mut low, mut high) = (BTreeSet::new(), BTreeSet::new());
    for each in nest.loops() {
        let (first, last) = if each.step > 0 { (&mut low, &mut high) } else { (&mut high, &mut low) };
        first.extend(each.bounds().0.vars());
        last.extend(each.bounds().1.vars());
    }
    let inputs = nest.vars.iter().filter_map(|(id, var)| match &var.kind {
        VarKind::Input(origin) if low.contains(&id) && !high.contains(&id) => Some((origin.to_string(), 1)),
        VarKind::Input(origin) => Some((origin.to_string(), SIDE)),
        _ => None,
    });
    inputs.collect()
}

fn bodies(history: &[Snapshot]) -> Vec<Vec<StatementId>> {
    let statements = &history[0].analysis().statements;
    let regular = statements.ids().filter(|&id| !statements[id].has_data_bounds());
    let deepest = regular.max_set_by_key(|&id| statements[id].loops.len());
    let course = |id: &StatementId| {
        let all = history.iter().flat_map(|snapshot| leaves(&snapshot.schedule.body));
        let rows = all.filter(|leaf| leaf.statement == *id).map(|leaf| &leaf.rows);
        (statements[*id].counters(), rows.collect_vec())
    };
    deepest.into_iter().into_group_map_by(course).into_values().sorted().take(MOST_BODIES).collect()
}
