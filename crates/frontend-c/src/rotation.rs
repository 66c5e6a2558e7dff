//! Translates the body of a time loop once for each way round that its buffers stand.

use std::collections::BTreeMap;

use ir::{Assumption, Condition, Expr, Loop, Nest, Node, Position, Reason, Refusal, Rotation, Type, walk};
use rucc_sema::{ExprId, StmtId};

use super::lvalue::{Key, Path};
use super::roles::{Held, Roles};
use super::translate::{Result, Translator};

pub(super) const MAX_PERIOD: i64 = 4;
/// Of a selector, and of the time loop's counter in its first iterations.
pub(super) const MAX_OFFSET: i128 = 1 << 20;

type Holdings = BTreeMap<Key, (Option<Path>, Held)>;

impl Translator<'_> {
    fn roles(&mut self) -> &mut Roles {
        self.roles.as_mut().expect("the nest is translated as a time loop")
    }

    /// Emits one version of the body for each phase, under a test of that.
    pub(super) fn phases(&mut self, header: &Loop, body: StmtId, step: Option<ExprId>) -> Result<()> {
        let in_header = std::mem::take(&mut self.roles().inherited);
        // The counter of any other loop only numbers its iterations, and no expression names it.
        let start = header.start.as_integer().filter(|_| header.step > 0);
        let (mut versions, mut left) = (Vec::new(), Vec::new());
        while versions.is_empty() || !self.is_round_complete(versions.len()) {
            if versions.len() == MAX_PERIOD as usize {
                let drifting = self.displaced();
                self.lessons.roleless.extend(drifting);
                return Err(no_rotation(header.at));
            }
            let elapsed = versions.len() as i128 * i128::from(header.step);
            let (version, ()) = self.nested(|this| {
                this.roles().block = this.blocks.last().copied();
                this.roles().time = start.map(|start| (header.counter, start + elapsed));
                this.roles().assigned.clear();
                this.loop_body(body, step)
            })?;
            versions.push(version);
            left.push(self.roles().held.clone());
        }
        if versions.len() == 1 || in_header.iter().any(|key| self.roles().held.contains_key(key)) {
            return Err(no_rotation(header.at));
        }
        self.assume_time_is_small(header);
        let rotation = self.rotation(header, &left)?;
        // Outside the tests, `t++` can be given a closed form.
        let tail = split_common_tail(&mut versions);
        self.out.extend(versions.into_iter().zip(0..).map(|(then, phase)| {
            let condition = Expr::test(Condition::equal(rotation.phase, phase));
            Node::If { condition, then, otherwise: vec![], at: header.at }
        }));
        self.out.extend(tail);
        self.nest.rotation = Some(rotation);
        Ok(())
    }

    fn is_round_complete(&mut self, iterations: usize) -> bool {
        self.displaced().is_empty() && self.roles().moduli.iter().all(|&it| iterations as i128 % it == 0)
    }

    /// The roles that the next iteration would find otherwise than the first did.
    fn displaced(&self) -> Vec<Key> {
        let is_displaced = |variable: &Path, held: &Held| match (self.held_on_entry(variable), held) {
            (Some(Held::Buffer(first)), Held::Buffer(now)) => first.place() != now.place(),
            (Some(Held::Constant(first)), Held::Constant(now)) => first != *now,
            _ => true,
        };
        let roles =
            self.roles.iter().flat_map(|roles| roles.held.iter().filter(|it| roles.inherited.contains(it.0)));
        roles
            .filter(|(_, (variable, held))| variable.as_ref().is_some_and(|it| is_displaced(it, held)))
            .map(|(key, _)| key.clone())
            .collect()
    }

    /// Where `t + 1` wrapped around, its remainder would break step.
    fn assume_time_is_small(&mut self, header: &Loop) {
        if self.roles().moduli.iter().any(|modulus| modulus.count_ones() > 1) {
            let name = &self.nest.vars[header.counter].name;
            self.nest.assumptions.push(Assumption {
                within: Condition::TRUE,
                holds: Condition::at_most(header.counter, Type::INT.range().1 as i64 - MAX_OFFSET as i64),
                description: format!("{name} stays clear of the end of an int"),
                at: header.at,
            });
        }
    }

    /// `left` has what the roles hold after each phase.
    fn rotation(&mut self, header: &Loop, left: &[Holdings]) -> Result<Rotation> {
        let (unit, at, last) = (self.unit, header.at, self.last);
        let (mut pointers, mut selectors) = (Vec::new(), Vec::new());
        let variables = left[left.len() - 1].iter().filter_map(|(key, it)| Some((key, it.0.as_ref()?)));
        for (key, variable) in variables.filter(|it| it.1.decl.is_none_or(|it| unit.is_live_after(it, last)))
        {
            // One that the first phase skips would hold something else in the second round.
            if !left[0].contains_key(key) || variable.decl.is_some_and(|decl| unit.is_register(decl)) {
                return Err(no_rotation(at));
            }
            let (mut buffers, mut constants) = (Vec::new(), Vec::new());
            for holdings in left {
                match &holdings[key].1 {
                    Held::Buffer(buffer) => buffers.push(buffer.origin.clone()),
                    Held::Constant(value) => constants.push(*value as i64),
                }
            }
            if constants.is_empty() {
                self.nest.anchors.extend(buffers.iter().chain([&variable.origin]).cloned());
                pointers.push((variable.origin.clone(), buffers));
            } else {
                selectors.push((self.outside_scalar(variable, at)?, constants));
            }
        }
        let (counter, phase, period) = (header.counter, self.nest.add_counter("phase"), left.len() as i64);
        Ok(Rotation { counter, phase, period, pointers, selectors, endings: vec![], result: None })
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
    let Some(time) = nest.rotation.as_ref().and_then(|it| nest.loops().find(|own| own.counter == it.counter))
    else {
        return false;
    };
    let is_regular = |expr: &Expr| expr.loads().all(|load| !nest.arrays[load.array].is_memory());
    let sweeps = || walk(&time.body).filter(|node| matches!(node, Node::Loop(_)));
    let swept = || sweeps().flat_map(Node::blocks).flat_map(|body| walk(body));
    let stores = || swept().filter_map(Node::as_assign).map(|assign| &assign.target);
    sweeps().flat_map(Node::inputs).all(|bound| is_regular(bound) && !bound.mentions(time.counter))
        && swept().flat_map(Node::accesses).flat_map(|access| &access.subscripts).all(is_regular)
        && stores().any(|target| nest.arrays[target.array].is_memory())
        && !stores().any(|target| target.mentions(time.counter))
}
