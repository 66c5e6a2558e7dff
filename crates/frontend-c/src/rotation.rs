//! Translates the body of a time loop once for each way round that its buffers stand. A periodic variable picks the
//! version, and after the loop says what the user's pointers and selectors are left with.

use std::collections::BTreeMap;

use ir::{
    Access, Assign, Assumption, BinaryOp, Condition, Expr, Loop, Nest, Node, Position, Reason, Refusal, Type,
    walk,
};

use super::buffers::{Buffers, Held};
use super::loops::Iteration;
use super::lvalue::{Key, Path};
use super::translate::{Result, Translator};

pub(super) const MAX_PERIOD: i64 = 4;
/// Of a selector, and of the time loop's counter in its first iterations.
pub(super) const MAX_OFFSET: i128 = 1 << 20;

type Holdings = BTreeMap<Key, (Option<Path>, Held)>;

impl Translator<'_> {
    fn buffers(&mut self) -> &mut Buffers {
        self.buffers.as_mut().expect("the nest is translated as a time loop")
    }

    /// Emits one version of the body for each phase, under a test of that. Gives what is to follow the loop.
    pub(super) fn phases(&mut self, header: &Loop, iteration: Iteration) -> Result<Vec<Node>> {
        let in_header = std::mem::take(&mut self.buffers().inherited);
        // The counter of any other loop only numbers its iterations, and no expression names it.
        let start = header.start.as_integer().filter(|_| header.step > 0);
        let (mut versions, mut left) = (Vec::new(), Vec::new());
        while versions.is_empty() || !self.is_round_complete(versions.len()) {
            if versions.len() == MAX_PERIOD as usize {
                let drifting = self.displaced();
                self.lessons.untracked.extend(drifting);
                return Err(no_rotation(header.at));
            }
            let elapsed = versions.len() as i128 * i128::from(header.step);
            let (version, ()) = self.nested(|this| {
                this.buffers().block = this.scopes.last().copied();
                this.buffers().time = start.map(|start| (header.counter, start + elapsed));
                this.buffers().assigned.clear();
                this.loop_body(iteration, header.at)
            })?;
            versions.push(version);
            left.push(self.buffers().held.clone());
        }
        if versions.len() == 1 || in_header.iter().any(|key| self.buffers().held.contains_key(key)) {
            return Err(no_rotation(header.at));
        }
        self.assume_time_is_small(header);
        let (at, period) = (header.at, versions.len());
        let phase = self.nest.add_temporary("phase", Type::INT, &[], at);
        let (now, number) = (self.nest.load(phase.clone()), |value| Expr::integer(value, Type::INT));
        let in_phase = |(then, own)| Node::If {
            condition: Expr::binary(BinaryOp::Equal, now.clone(), number(own)),
            then,
            otherwise: vec![],
            at,
        };
        let next = Expr::binary(
            BinaryOp::Remainder,
            Expr::binary(BinaryOp::Add, now.clone(), number(1)),
            number(period as i128),
        );
        self.prologue.push(Node::Assign(Assign::new(phase.clone(), number(-1))));
        self.store(phase, next);
        // Outside the tests, `t++` can be given a closed form.
        let tail = split_common_tail(&mut versions);
        self.out.extend(versions.into_iter().zip(0..).map(in_phase).chain(tail));
        Ok(self.endings(&left, at)?.into_iter().zip(0..).map(in_phase).collect())
    }

    fn is_round_complete(&mut self, iterations: usize) -> bool {
        self.displaced().is_empty() && self.buffers().moduli.iter().all(|&it| iterations as i128 % it == 0)
    }

    /// The buffers that the next iteration would find otherwise than the first did.
    fn displaced(&self) -> Vec<Key> {
        let is_displaced = |variable: &Path, held: &Held| match (self.held_on_entry(variable), held) {
            (Some(Held::Buffer(first)), Held::Buffer(now)) => first.place() != now.place(),
            (Some(Held::Constant(first)), Held::Constant(now)) => first != *now,
            _ => true,
        };
        let buffers = self
            .buffers
            .iter()
            .flat_map(|buffers| buffers.held.iter().filter(|it| buffers.inherited.contains(it.0)));
        buffers
            .filter(|(_, (variable, held))| variable.as_ref().is_some_and(|it| is_displaced(it, held)))
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// Where `t + 1` wrapped around, its remainder would break step.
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

    /// For each phase, the stores of what the variables hold once it is `left`, where the code after the loop may read them.
    fn endings(&mut self, left: &[Holdings], at: Position) -> Result<Vec<Vec<Node>>> {
        let (unit, last, mut endings) = (self.unit, self.last, vec![vec![]; left.len()]);
        let variables =
            left[left.len() - 1].iter().filter_map(|(key, (variable, _))| Some((key, variable.as_ref()?)));
        for (key, variable) in
            variables.filter(|(_, variable)| variable.decl.is_none_or(|decl| unit.is_live_after(decl, last)))
        {
            // One that the first phase skips would hold something else in the second round.
            if !left[0].contains_key(key) || variable.decl.is_some_and(|decl| unit.is_register(decl)) {
                return Err(no_rotation(at));
            }
            for (holdings, ending) in left.iter().zip(&mut endings) {
                ending.push(match &holdings[key].1 {
                    Held::Buffer(buffer) => {
                        self.nest.anchors.extend([buffer.origin.clone(), variable.origin.clone()]);
                        Node::Repoint { pointer: variable.origin.clone(), to: buffer.origin.clone(), at }
                    }
                    Held::Constant(value) => {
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

/// Nobody sees it: the loop is then translated as any other.
fn no_rotation(at: Position) -> Refusal {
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
