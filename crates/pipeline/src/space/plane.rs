//! The first few iterations of two loops, with the other loops and the sizes held fixed.

use std::collections::BTreeSet;

use ir::{Affine, Condition, Nest, Statement, StatementId, VarId, VarKind};
use itertools::Itertools;
use opt::count::{Sizes, value_of};
use opt::dependence::Analysis;
use opt::transform::leaves;

use crate::steer::Draft;

/// The value of each size, and the most iterations that are taken of a loop.
const SIDE: i64 = 8;
/// So many of the innermost loops can span the plane.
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
    pub fn all(drafts: &'a [Draft]) -> Vec<Self> {
        let (nest, analysis) = (drafts[0].nest(), drafts[0].analysis());
        let (sizes, bodies) = (sizes(nest), bodies(drafts));
        let blank = Self { nest, analysis, sizes, bodies, spanning: vec![], points: vec![] };
        let depth = blank.statements().next().map_or(0, |it| it.loops.len());
        let points = (0..blank.bodies.len()).flat_map(|body| blank.iterations(body)).collect_vec();
        let choices = (depth.saturating_sub(SPANNING)..depth).combinations(depth.clamp(1, 2));
        choices.filter_map(|spanning| Self { spanning, ..blank.clone() }.cut(&points)).collect()
    }

    pub fn statements(&self) -> impl Iterator<Item = &Statement> {
        self.bodies.iter().flatten().map(|&id| &self.analysis.statements[id])
    }

    /// Whether it is more than a line.
    pub fn is_wide(&self) -> bool {
        let varies = |&depth: &usize| !self.points.iter().map(|it| it.counters[depth]).all_equal();
        self.spanning.len() == 2 && self.spanning.iter().all(varies)
    }

    /// The counters that span it, for a body.
    pub fn axes(&self, body: usize) -> Vec<VarId> {
        self.spanning.iter().map(|&depth| self.leader(body).loops[depth].counter).collect()
    }

    /// The sizes and the counters that are held fixed.
    pub fn constants(&self) -> Vec<(String, i64)> {
        let (point, nest) = (&self.points[0], self.nest);
        let indices = self.statements().flat_map(Statement::references).filter_map(|it| it.access.indices());
        let mut used: BTreeSet<_> = indices.flatten().flat_map(|it| it.vars()).collect();
        used.extend(self.statements().flat_map(|it| it.domain.vars()));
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
        let depth = self.leader(point.body).loops.iter().position(|it| it.counter == var);
        let value =
            depth.map_or_else(|| value_of(self.nest, var, &self.sizes), |it| point.counters.get(it).copied());
        value.map(Affine::from)
    }

    fn leader(&self, body: usize) -> &Statement {
        &self.analysis.statements[self.bodies[body][0]]
    }

    fn iterations(&self, body: usize) -> Vec<Point> {
        let loops = &self.leader(body).loops;
        let mut points = vec![Point { body, counters: vec![] }];
        for (depth, it) in loops.iter().enumerate() {
            let ((start, condition), most) =
                (it.bounds(), if depth + SPANNING < loops.len() { 2 } else { SIDE });
            let inside = |outer: &Point| {
                let values = self.value(start, outer).into_iter().cartesian_product(0..most);
                let counters =
                    values.map(|(first, nth)| [&outer.counters[..], &[first + nth * it.step]].concat());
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

    /// Keeps the values of the other loops that leave the most points.
    fn cut(self, points: &[Point]) -> Option<Self> {
        let others = |point: &Point| {
            let counters = point.counters.iter().enumerate();
            counters.filter(|(depth, _)| !self.spanning.contains(depth)).map(|it| *it.1).collect_vec()
        };
        let cuts = points.iter().cloned().into_group_map_by(others);
        let (_, points) =
            cuts.into_iter().min_by_key(|(fixed, points)| (usize::MAX - points.len(), fixed.clone()))?;
        Some(Self { points, ..self })
    }
}

/// One that only says where loops begin is 1, so that they have iterations.
fn sizes(nest: &Nest) -> Sizes {
    let (mut low, mut high) = (BTreeSet::new(), BTreeSet::new());
    for it in nest.loops() {
        let (first, last) = if it.step > 0 { (&mut low, &mut high) } else { (&mut high, &mut low) };
        first.extend(it.bounds().0.vars());
        last.extend(it.bounds().1.vars());
    }
    let inputs = nest.vars.iter().filter_map(|(id, var)| match &var.kind {
        VarKind::Input(origin) if low.contains(&id) && !high.contains(&id) => Some((origin.to_string(), 1)),
        VarKind::Input(origin) => Some((origin.to_string(), SIDE)),
        _ => None,
    });
    inputs.collect()
}

fn bodies(drafts: &[Draft]) -> Vec<Vec<StatementId>> {
    let regular = drafts[0].analysis().statements.iter().filter(|(_, it)| !it.has_window());
    let deepest = regular.max_set_by_key(|(_, it)| it.loops.len());
    let course = |(id, statement): &&(StatementId, &Statement)| {
        let all = drafts.iter().flat_map(|draft| leaves(&draft.schedule.body));
        (statement.counters(), all.filter(|leaf| leaf.statement == *id).map(|leaf| &leaf.rows).collect_vec())
    };
    let groups = deepest.iter().into_group_map_by(course).into_values();
    groups.map(|group| group.into_iter().map(|it| it.0).collect_vec()).sorted().take(MOST_BODIES).collect()
}
