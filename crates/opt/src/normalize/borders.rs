//! Splits the borders off a loop that clamps or wraps its subscripts there, or tests for them, so that its middle is plain.

use std::collections::{BTreeMap, BTreeSet};

use ir::{
    Affine, Atom, Condition, Expr, ExprKind, Loop, Nest, Node, Trend, VarId, change_accesses, walk, walk_mut,
};

pub fn split_borders(nest: &mut Nest) {
    let mut body = std::mem::take(&mut nest.body);
    block(nest, &mut body, &[]);
    nest.body = body;
}

/// Tells whether any loop was split.
fn block(nest: &mut Nest, nodes: &mut Vec<Node>, around: &[Loop]) -> bool {
    let mut any = false;
    for mut node in std::mem::take(nodes) {
        let own = if let Node::Loop(it) = &node { vec![it.header()] } else { vec![] };
        let inside = [around, &own].concat();
        let is_split = node
            .blocks_mut()
            .into_iter()
            .filter_map(|inner| block(nest, inner, &inside).then_some(()))
            .count()
            > 0;
        // What then remains depends on outer counters alone, and costs little.
        let pieces = match &node {
            Node::Loop(it) if !is_split => pieces(nest, it, around),
            _ => None,
        };
        any |= is_split || pieces.is_some();
        nodes.extend(pieces.unwrap_or_else(|| vec![node]));
    }
    any
}

fn pieces(nest: &mut Nest, it: &Loop, around: &[Loop]) -> Option<Vec<Node>> {
    let inner: Vec<_> = walk(&it.body).filter_map(Node::as_loop).collect();
    let declares = nest.declares_in(it.counter);
    // The loops inside must be the taps of a filter: short, or moving the subscripts along with this one.
    let is_tap = |tap: &&Loop| {
        tap.window.is_none()
            && nest.result_of(tap.counter).is_none()
            && !nest.has_counter(&(tap.bounds().0.clone() + tap.limit().unwrap_or(it.counter.into())))
    };
    if it.step != 1 || it.window.is_some() || declares || !inner.iter().all(is_tap) {
        return None;
    }
    let mut middle = Middle { counter: it.counter, inner: &inner, first: vec![], last: vec![] };
    let mut plain = it.body.clone();
    change_accesses(&mut plain, |access| {
        access.subscripts.iter_mut().for_each(|it| it.rewrite(&mut |part| middle.simplify(part)))
    });

    let mut untested = plain.clone();
    if middle.settle_tests(&mut untested, it) {
        plain = untested;
    }
    let mut subscripts = walk(&plain).flat_map(Node::accesses).flat_map(|access| access.subscripts.last());
    let is_innermost = |tap: &Loop| {
        tap.trips().and_then(|trips| trips.as_constant()).is_some()
            || subscripts.any(|last| {
                last.parts().any(|part| {
                    part.as_index()
                        .is_some_and(|index| index.mentions(tap.counter) && index.mentions(it.counter))
                })
            })
    };
    if middle.first.is_empty() && middle.last.is_empty()
        || !inner.iter().copied().next_back().is_none_or(is_innermost)
    {
        return None;
    }
    // A filter's taps leave the split to the loop that they move along with.
    let sizes = |own: &Loop| own.trips().map(|trips| trips.vars()).unwrap_or_default();
    let leads = |outer: &Loop| middle.first.iter().chain(&middle.last).any(|end| end.mentions(outer.counter));
    if around.iter().any(|outer| leads(outer) && sizes(outer).is_disjoint(&sizes(it))) {
        return None;
    }
    let (start, condition) = it.bounds();
    let from = Affine::greatest(middle.first.into_iter().chain([start.clone()]));
    let past =
        Affine::greatest([Affine::least(middle.last.into_iter().chain([it.limit()?])) + 1, from.clone()]);
    let piece = |start: &Affine, end: Option<&Affine>, body: &[Node]| Loop {
        start: Expr::index(start),
        condition: Expr::test(
            condition.clone() & end.map_or(Condition::TRUE, |end| Condition::less(it.counter, end)),
        ),
        body: body.to_vec(),
        ..it.header()
    };
    let (left, centre) = (piece(start, Some(&from), &it.body), piece(&from, Some(&past), &plain));
    let right = piece(&past, None, &it.body);
    // Starting past its end, the last piece would leave the counter too high.
    nest.result_of(it.counter)
        .is_none()
        .then(|| vec![renamed(nest, Node::Loop(left)), Node::Loop(centre), renamed(nest, Node::Loop(right))])
}

/// The range of a counter in which no clamp takes effect.
struct Middle<'a> {
    counter: VarId,
    inner: &'a [&'a Loop],
    first: Vec<Affine>,
    last: Vec<Affine>,
}

impl Middle<'_> {
    fn simplify(&mut self, part: &mut Expr) {
        match &part.kind {
            ExprKind::Index(index) => part.kind = ExprKind::Index(self.unclamped(index)),
            ExprKind::Select(parts) => {
                let moving =
                    [1, 2].into_iter().filter(|&arm| parts[arm].mentions(self.counter)).collect::<Vec<_>>();
                if let (Some(test), &[arm]) = (parts[0].as_test(), &moving[..])
                    && self.require(&if arm == 1 { test.clone() } else { !test.clone() })
                {
                    *part = parts[arm].clone();
                }
            }
            _ => {}
        }
    }

    /// Drops the tests that a tap lies within the image, and tells whether the range allows that.
    fn settle_tests(&mut self, body: &mut [Node], it: &Loop) -> bool {
        let taps: BTreeSet<_> = self.inner.iter().flat_map(|tap| tap.iterations().vars()).collect();
        let is_near_an_end = |slack: &Affine| {
            let end = match slack.slope(it.counter) {
                Some(1) => Some(it.bounds().0.clone()),
                Some(-1) => it.limit(),
                _ => None,
            };
            let is_tapped = slack.vars().iter().any(|var| self.inner.iter().any(|tap| tap.counter == *var));
            is_tapped && end.is_some_and(|end| slack.replace(it.counter, &end).vars().is_subset(&taps))
        };
        let mut settled = Vec::new();
        walk_mut(body, &mut |node| {
            let Node::If { condition: Expr { kind: ExprKind::Test(test), .. }, then, otherwise, .. } = node
            else {
                return;
            };
            // `if (outside) continue;`
            if then.is_empty() {
                (*test, *then) = (!test.clone(), std::mem::take(otherwise));
            }
            let is_border =
                |part: &Condition| matches!(part, Condition::NonNegative(slack) if is_near_an_end(slack));
            let (borders, rest): (Vec<_>, Vec<_>) = test.conjuncts().iter().cloned().partition(is_border);
            settled.extend(borders);
            *test = Condition::all(rest);
        });
        self.require(&Condition::all(settled))
    }

    fn unclamped(&mut self, index: &Affine) -> Affine {
        index.terms().fold(index.constant().into(), |sum: Affine, (atom, factor)| {
            let (values, sign) = match atom {
                Atom::Min(values) => (values, 1),
                Atom::Max(values) => (values, -1),
                Atom::Select(choice) => {
                    return sum + self.unwrapped(choice).unwrap_or_else(|| atom.clone().into()) * factor;
                }
                _ => return sum + Affine::from(atom.clone()) * factor,
            };
            let (moving, limits): (Vec<_>, Vec<_>) =
                values.iter().partition(|value| value.mentions(self.counter));
            let free = if let [only] = moving[..] { Some(self.unclamped(only)) } else { None };
            let inside = |free: &Affine| {
                Condition::all(
                    limits.iter().map(|&limit| Condition::at_most(0, (limit.clone() - free) * sign)),
                )
            };
            sum + free.filter(|free| self.require(&inside(free))).unwrap_or_else(|| atom.clone().into())
                * factor
        })
    }

    /// The arm of a choice that follows the counter most plainly.
    fn unwrapped(&mut self, (test, then, otherwise): &(Condition, Affine, Affine)) -> Option<Affine> {
        let plainness = |arm: &Affine| {
            let is_mirrored = arm.trend(self.counter) == Trend::Falling;
            (
                !arm.mentions(self.counter),
                !arm.has_select(),
                is_mirrored,
                arm.terms().count(),
                arm.constant().abs(),
            )
        };
        let arms = [(then, test.clone()), (otherwise, !test.clone())];
        let (arm, taken) = arms.into_iter().min_by_key(|(arm, _)| plainness(arm))?;
        self.require(&taken).then(|| self.unclamped(arm))
    }

    /// Narrows the range so that the condition holds in it, for all values of the inner counters.
    fn require(&mut self, condition: &Condition) -> bool {
        let mut slacks = Vec::new();
        for part in condition.conjuncts() {
            slacks.push(match part {
                Condition::NonNegative(slack) => slack.clone(),
                // `i != 0` and `i != n - 1`: a constant is taken for the near end.
                Condition::Any(sides) if sides.len() == 2 => {
                    let rising =
                        |side: &&Affine| (side.slope(self.counter) == Some(1)) == (side.vars().len() == 1);
                    let Some(slack) = part
                        .values()
                        .into_iter()
                        .find(rising)
                        .filter(|_| sides.iter().all(|it| matches!(it, Condition::NonNegative(_))))
                    else {
                        return false;
                    };
                    slack.clone()
                }
                _ => return false,
            });
        }
        let worst =
            |slack: Affine| {
                self.inner.iter().try_fold(slack, |slack, tap| {
                    let toward_start = slack.slope(tap.counter)? * tap.step >= 0;
                    Some(slack.replace(
                        tap.counter,
                        &if toward_start { tap.bounds().0.clone() } else { tap.limit()? },
                    ))
                })
            };
        let slacks: Option<Vec<_>> = slacks
            .into_iter()
            .map(|it| worst(it).filter(|it| matches!(it.slope(self.counter), Some(1 | -1))))
            .collect();
        for slack in slacks.iter().flatten() {
            match slack.slope(self.counter) {
                Some(1) => self.first.push(Affine::from(self.counter) - slack),
                _ => self.last.push(slack.clone() + self.counter),
            }
        }
        slacks.is_some()
    }
}

/// The node with counters of its own.
pub fn renamed(nest: &mut Nest, node: Node) -> Node {
    let mut nodes = [node];
    let mut twins = BTreeMap::new();
    walk_mut(&mut nodes, &mut |node| {
        if let Node::Loop(it) = node {
            let twin = nest.vars.add(nest.vars[it.counter].clone());
            twins.insert(std::mem::replace(&mut it.counter, twin), twin);
        }
        node.inputs_mut()
            .into_iter()
            .for_each(|input| input.substitute(&|var| twins.get(&var).map(|&twin| twin.into())));
    });
    let [node] = nodes;
    node
}
