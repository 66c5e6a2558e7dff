//! A sequential loop inside lanes that run across rows: hands each step the vectors that the one before had.
//!
//! Such vectors are put together one lane at a time. In a recurrence most of them were in registers a step
//! earlier, in the same lanes or, where the rows are skewed, one lane over.

use ir::{Access, Affine, Condition, Reference, Type};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::emitter::Emitter;
use super::frame::{Frame, Lanes};
use crate::c::{Expr, Stmt, Variable};

/// An element that a variable holds for one step.
struct Held {
    access: Access,
    is_needed: bool,
    is_written: bool,
    source: Option<Source>,
}

/// Where an element was a step earlier.
#[derive(Clone, Copy)]
struct Source {
    /// A place among those held.
    held: usize,
    one_lane_over: bool,
}

/// The statements before the loop, at the top of its body, and at the end.
#[derive(Default)]
struct Transfers {
    before: Vec<Stmt>,
    top: Vec<Stmt>,
    stores: Vec<Stmt>,
    handovers: Vec<Stmt>,
}

impl Emitter<'_> {
    /// None if there is nothing to hand on.
    pub fn relayed_loop(&mut self, it: &Loop, range: &Range, frame: &Frame) -> Option<Vec<Stmt>> {
        let lanes = frame.lanes.filter(|lanes| lanes.filled.is_none() && frame.rows.is_none())?;
        let held = self.held(it, lanes).filter(|held| held.iter().any(|it| it.source.is_some()))?;
        let (mut transfers, mut variables) = (Transfers::default(), Vec::new());
        for instance in frame.instances().into_iter().flatten() {
            let names = held
                .iter()
                .map(|it| self.fresh(&format!("{}_lanes", self.nest.arrays[it.access.array].name)))
                .collect_vec();
            for (own, name) in held.iter().zip(&names) {
                let mut access = own.access.clone();
                access.substitute(&instance.shift());
                let mut first = access.clone();
                first.substitute(&|var| (var == it.counter).then(|| range.first.clone()));
                let source = own.source.map(|source| (Expr::word(&names[source.held]), source.one_lane_over));
                self.transfer(own, name, [&access, &first], source, &instance.frame, &mut transfers);
                variables.push((self.register_key(&access, &instance.frame), name.clone()));
            }
        }
        let outside = self.registers.clone();
        self.registers.extend(variables);
        let body = self.block(&it.body, frame);
        self.registers = outside;

        let Transfers { mut before, top, stores, handovers } = transfers;
        let body = [self.prefetch_columns(it, frame), top, body, stores, handovers].concat();
        before.push(self.header(it.counter, Some(&range.first), &range.last, range.step, body));
        Some(self.guarded(&range.is_entered(), before))
    }

    /// What moves one vector in and out of its variable. `first` is its element in the loop's first step.
    fn transfer(
        &mut self,
        held: &Held,
        name: &str,
        [access, first]: [&Access; 2],
        source: Option<(Expr, bool)>,
        frame: &Frame,
        out: &mut Transfers,
    ) {
        let (lanes, variable) = (frame.lanes.expect("the frame has lanes"), Expr::word(name));
        let element: Type = self.nest.arrays[access.array].element;
        let ty = self.support.vector(element, lanes.width);
        let (load, store) = self.vector_transfers(access, variable.clone(), lanes, frame);
        out.stores.extend(store.into_iter().filter(|_| held.is_written));
        let Some((source, one_lane_over)) = source else {
            return out.top.push(Stmt::Declare(Variable::new(ty, name), held.is_needed.then_some(load)));
        };
        let next = self.fresh(&format!("{name}_next"));
        let start = self.vector_transfers(first, variable, lanes, frame).0;
        out.before.push(Stmt::define(&ty, &next, start));
        let (mut value, mut handed) = (Expr::word(&next), source.clone());
        if one_lane_over {
            let operation = |name: &str, arguments: Vec<Expr>| Expr::call(format!("{ty}_{name}"), arguments);
            let entering = operation("splat", vec![self.stored(access, frame)]);
            value = operation("select", vec![operation("first", vec![Expr::number(1)]), entering, value]);
            let width = lanes.width as i64;
            let turned =
                (0..width).map(|lane| source.clone().index(Expr::number((lane + width - 1) % width)));
            handed = Expr::Compound(ty.clone(), turned.collect());
        }
        out.top.push(Stmt::define(ty, name, value));
        out.handovers.push(Stmt::Assign(Expr::Word(next), handed));
    }

    /// The checker has seen to it that no two lanes meet at a written element within one step.
    fn held(&self, it: &Loop, lanes: Lanes) -> Option<Vec<Held>> {
        if !Code::is_straight(&it.body) {
            return None;
        }
        let references =
            Code::assignments(&it.body).flat_map(|assign| assign.references(&Condition::TRUE)).collect_vec();

        let mut held = Vec::new();
        for access in references.iter().map(|it| &it.access).unique() {
            if self.can_hold(access, it, lanes, &references) {
                let mut own = references.iter().filter(|it| it.access == *access);
                let is_written = own.clone().any(|it| it.writes);
                let is_needed =
                    own.clone().next().is_some_and(|first| !first.writes || !first.is_unconditional());
                // Else loading or storing it would be more than the program does.
                if own.any(|it| it.is_unconditional() && (it.writes || !is_written)) {
                    held.push(Held { access: access.clone(), is_needed, is_written, source: None });
                }
            }
        }
        // A written array is held whole or not at all.
        let is_loose = |it: &&Reference| held.iter().all(|own| own.access != it.access);
        let loose = references.iter().filter(is_loose).map(|it| it.access.array).collect_vec();
        let is_written = |array| references.iter().any(|it| it.writes && it.access.array == array);
        held.retain(|it| !loose.contains(&it.access.array) || !is_written(it.access.array));

        for place in (0..held.len()).filter(|&place| held[place].is_needed).collect_vec() {
            let next = held[place].access.moved(it.counter, it.range.step);
            held[place].source = [false, true].into_iter().find_map(|one_lane_over| {
                let wanted = next.moved(lanes.counter, i64::from(one_lane_over) * lanes.step);
                Some(Source { held: held.iter().position(|it| it.access == wanted)?, one_lane_over })
            });
        }
        Some(held)
    }

    /// Whether its lanes lie in different rows, and other spellings of its array are other elements.
    fn can_hold(&self, access: &Access, it: &Loop, lanes: Lanes, references: &[Reference]) -> bool {
        let Some(cell) = access.indices() else { return false };
        let crosses_rows = cell.iter().rev().skip(1).any(|subscript| subscript.mentions(lanes.counter));
        let is_parallel = |other: &Reference| {
            let parallel =
                |other: Vec<Affine>| cell.iter().zip(other).all(|(a, b)| (b - a).as_constant().is_some());
            other.access.array != access.array || other.access.indices().is_some_and(parallel)
        };
        let in_subscript =
            references.iter().flat_map(|it| &it.access.subscripts).any(|it| it.loads().contains(access));
        self.nest.arrays[access.array].is_memory()
            && crosses_rows
            && access.mentions(it.counter)
            && !in_subscript
            && references.iter().all(is_parallel)
    }
}
