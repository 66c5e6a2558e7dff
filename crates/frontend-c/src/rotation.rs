//! Unrolls a time loop that swaps buffers over one period, so that each version of its body names its arrays directly.
//! A `phase` variable picks the version, and after the loop the final values of the pointers and selectors.
//!
//! ```text
//! for t { b = f(a); swap(a, b) }   becomes   for t { if phase == 0 { b = f(a) }; if phase == 1 { a = f(b) } }
//! ```

use std::collections::BTreeMap;

use ir::{
    Access, Assign, Assumption, BinaryOp, Condition, Expr, Loop, Nest, Node, Position, Reason, Refusal, Type,
    walk,
};

use super::buffers::{Buffers, Tracked};
use super::loops::Iteration;
use super::lvalue::{Key, Path};
use super::translate::{Result, Translator};

pub(super) const MAX_PERIOD: i64 = 4;
/// The greatest value of a selector, and of the time counter in its first iterations.
pub(super) const MAX_OFFSET: i128 = 1 << 20;

type Values = BTreeMap<Key, (Option<Path>, Tracked)>;

impl Translator<'_> {
    fn buffers(&mut self) -> &mut Buffers {
        self.buffers.as_mut().expect("the nest is translated as a time loop")
    }

    /// Emits one version of the body for each phase, under a test of that. Gives what is to follow the loop.
    pub(super) fn phases(&mut self, header: &Loop, iteration: Iteration) -> Result<Vec<Node>> {
        let in_header = std::mem::take(&mut self.buffers().live_in);
        // The counter of any other loop only numbers its iterations, and no expression names it.
        let start = header.start.as_integer().filter(|_| header.step > 0);
        let (mut versions, mut states) = (Vec::new(), Vec::new());
        while versions.is_empty() || !self.is_round_complete(versions.len()) {
            if versions.len() == MAX_PERIOD as usize {
                let aperiodic = self.displaced();
                self.facts.untracked.extend(aperiodic);
                return Err(not_periodic(header.at));
            }
            let elapsed = versions.len() as i128 * i128::from(header.step);
            let (version, ()) = self.nested(|this| {
                this.buffers().block = this.scopes.last().copied();
                this.buffers().time = start.map(|start| (header.counter, start + elapsed));
                this.buffers().assigned.clear();
                this.loop_body(iteration, header.at)
            })?;
            versions.push(version);
            states.push(self.buffers().values.clone());
        }
        if versions.len() == 1 || in_header.iter().any(|key| self.buffers().values.contains_key(key)) {
            return Err(not_periodic(header.at));
        }
        self.assume_time_is_small(header);
        let (at, period) = (header.at, versions.len());
        let phase = self.nest.add_temporary("phase", Type::INT, &[], at);
        let (now, number) = (self.nest.load(phase.clone()), |value| Expr::integer(value, Type::INT));
        let with = |op, left, right| Expr::binary(op, left, number(right));
        let in_phase = |(then, own)| Node::If {
            condition: with(BinaryOp::Equal, now.clone(), own),
            then,
            otherwise: vec![],
            at,
        };
        let next = with(BinaryOp::Remainder, with(BinaryOp::Add, now.clone(), 1), period as i128);
        self.prologue.push(Node::Assign(Assign::new(phase.clone(), number(-1))));
        self.store(phase, next);
        // Outside the tests, `t++` can be given a closed form.
        let tail = split_common_tail(&mut versions);
        self.out.extend(versions.into_iter().zip(0..).map(in_phase).chain(tail));
        Ok(self.endings(&states, at)?.into_iter().zip(0..).map(in_phase).collect())
    }

    fn is_round_complete(&mut self, iterations: usize) -> bool {
        self.displaced().is_empty()
            && self.buffers().moduli.iter().all(|&modulus| iterations as i128 % modulus == 0)
    }

    /// The variables that the next iteration would find with another value than the first did.
    fn displaced(&self) -> Vec<Key> {
        let is_displaced = |variable: &Path, value: &Tracked| match (self.value_on_entry(variable), value) {
            (Some(Tracked::Buffer(first)), Tracked::Buffer(now)) => first.place() != now.place(),
            (Some(Tracked::Constant(first)), Tracked::Constant(now)) => first != *now,
            _ => true,
        };
        let Some(Buffers { values, live_in, .. }) = &self.buffers else { return vec![] };
        let moved = values
            .iter()
            .filter(|(_, (variable, value))| variable.iter().any(|own| is_displaced(own, value)));
        moved.map(|(key, _)| key.clone()).filter(|key| live_in.contains(key)).collect()
    }

    /// If `t + 1` wrapped around, `(t + 1) % 3` would no longer follow the phase.
    fn assume_time_is_small(&mut self, header: &Loop) {
        if self.buffers().moduli.iter().any(|modulus| modulus.count_ones() > 1) {
            let name = &self.nest.vars[header.counter].name;
            self.nest.assumptions.push(Assumption {
                within: Condition::TRUE,
                holds: Condition::at_most(header.counter, Type::INT.range().1 as i64 - MAX_OFFSET as i64),
                description: format!("{name} stays clear of the end of an int"),
                at: header.at,
            });
        }
    }

    /// For each phase, the stores that give the live variables their values if the loop ends with that phase.
    fn endings(&mut self, states: &[Values], at: Position) -> Result<Vec<Vec<Node>>> {
        let (unit, last, mut endings) = (self.unit, self.last, vec![vec![]; states.len()]);
        let variables = states[states.len() - 1]
            .iter()
            .filter_map(|(key, (variable, _))| Some((key, variable.as_ref()?)));
        for (key, variable) in
            variables.filter(|(_, variable)| variable.decl.is_none_or(|decl| unit.is_live_after(decl, last)))
        {
            // What the first phase does not assign would differ there between the first period and later ones.
            if !states[0].contains_key(key) || variable.decl.is_some_and(|decl| unit.is_register(decl)) {
                return Err(not_periodic(at));
            }
            for (values, ending) in states.iter().zip(&mut endings) {
                ending.push(match &values[key].1 {
                    Tracked::Buffer(buffer) => {
                        self.nest.base_pointers.extend([buffer.origin.clone(), variable.origin.clone()]);
                        Node::Repoint { pointer: variable.origin.clone(), to: buffer.origin.clone(), at }
                    }
                    Tracked::Constant(value) => {
                        let selector = self.outside_scalar(variable, at)?;
                        let value = Expr::integer(*value, self.nest.arrays[selector].element);
                        Node::Assign(Assign::new(Access::scalar(selector, at), value))
                    }
                });
            }
        }
        Ok(endings)
    }
}

/// No user sees this refusal: the loop is then translated without rotation.
fn not_periodic(at: Position) -> Refusal {
    Reason::Unsupported("buffers that do not change places in rounds").at(at)
}

fn split_common_tail(versions: &mut [Vec<Node>]) -> Vec<Node> {
    let mut tail = Vec::new();
    while let Some(Node::Assign(last)) = versions[0].last().cloned()
        && versions.iter().all(|version| {
            let own = version.last().and_then(Node::as_assign);
            own.is_some_and(|own| own.target == last.target && own.value == last.value)
        })
    {
        versions.iter_mut().for_each(|version| drop(version.pop()));
        tail.insert(0, Node::Assign(last));
    }
    tail
}

/// Whether every step sweeps over the same elements. If not, the sweeps are better off one at a time.
pub(super) fn may_tile_in_time(nest: &Nest) -> bool {
    let Some(time) = nest.loops().next() else { return false };
    let is_regular = |expr: &Expr| expr.loads().all(|load| !nest.arrays[load.array].is_memory());
    let sweeps = || walk(&time.body).filter(|node| matches!(node, Node::Loop(_)));
    let swept = || sweeps().flat_map(Node::blocks).flat_map(|body| walk(body));
    let stores = || swept().filter_map(Node::as_assign).map(|assign| &assign.target);
    sweeps().flat_map(Node::inputs).all(|bound| is_regular(bound) && !bound.mentions(time.counter))
        && swept().flat_map(Node::accesses).flat_map(|access| &access.subscripts).all(is_regular)
        && stores().any(|target| nest.arrays[target.array].is_memory())
        && !stores().any(|target| target.mentions(time.counter))
}
