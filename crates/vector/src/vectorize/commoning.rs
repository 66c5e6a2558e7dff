//! Predictive commoning, in a sequential loop inside lanes that run across rows.
//!
//! ```text
//! for j                                      next = gather(&a[i…][0])
//!   a[i][j] = a[i][j - 1] + x    =>    for j: now = next + x; scatter(now, &a[i…][j]); next = now
//! ```
//!
//! Such vectors are put together one lane at a time. In a recurrence most of them were in registers a step earlier, in
//! the same lanes or, where the rows are skewed, one lane over.

use std::rc::Rc;

use ir::{Access, Affine, Condition, Expr, Reference};
use itertools::Itertools;
use opt::lower::{Code, Loop};
use opt::polyhedra::Range;

use super::control::block;
use super::frame::{Frame, Lanes};
use super::widen::Widener;
use super::{Context, prefetch};
use crate::{For, Home, Local, Op, Stmt, Ty};

/// An element that a variable holds for one step.
struct Held {
    access: Access,
    is_read: bool,
    is_written: bool,
    /// Which of those held had it a step earlier, and whether one lane over.
    source: Option<(usize, bool)>,
}

/// None if no step can reuse anything.
pub fn lower(cx: &mut Context, node: &Loop, range: &Range, frame: &Frame) -> Option<Vec<Stmt>> {
    let lanes = frame.whole_vectors().filter(|_| Code::is_straight(&node.body))?;
    let held = Some(held(cx, node, lanes)).filter(|held| held.iter().any(|own| own.source.is_some()))?;
    let [mut before, mut top, mut stores, mut rotations] = [const { Vec::new() }; 4];
    let mut inner = frame.clone();
    for instance in frame.instances() {
        let name = |cx: &Context, own: &Held| format!("{}_lanes", cx.array(&own.access).name);
        let mut add = |own: &Held| {
            let local =
                Local { ty: Ty::Vector(cx.array(&own.access).element, lanes.width), home: Home::Registers };
            Access::scalar(cx.kernel.add_local(&name(cx, own), local, vec![]), Default::default())
        };
        let variables = held.iter().map(&mut add).collect_vec();
        for (own, variable) in held.iter().zip(&variables) {
            let access = instance.shifted(&own.access, Access::substitute);
            let vector = cx.kernel.read(variable.clone());
            Rc::make_mut(&mut inner.promoted).insert(cx.identity(&access, &instance.frame), variable.clone());
            let (ty, widener) = (vector.ty, Widener::new(cx, &instance.frame));
            stores.extend(own.is_written.then(|| widener.store(&access, vector, None)));
            let Some((source, one_lane_over)) = own.source else {
                top.push(Stmt::Declare(variable.array, own.is_read.then(|| widener.gather(&access))));
                continue;
            };
            let mut first = access.clone();
            first.substitute(&|var| (var == node.counter).then(|| range.first.clone()));
            let (start, entering) = (widener.gather(&first), widener.cx.stored(&access, &instance.frame));
            let entering = widener.splat(widener.cx.load(&entering));
            let next = cx.kernel.define(&format!("{}_next", name(cx, own)), start, &mut before);
            let [mut now, mut passed] =
                [&next, &variables[source]].map(|variable| cx.kernel.read(variable.clone()));
            if one_lane_over {
                now = Op::First.of(ty.truth(), [1.into()]).select(entering, now);
                passed = passed.then(Op::Shuffle(
                    (0..lanes.width).map(|lane| (0, (lane + lanes.width - 1) % lanes.width)).collect(),
                ));
            }
            top.push(Stmt::Declare(variable.array, Some(now)));
            rotations.push(Stmt::Assign(next, passed));
        }
    }
    let body =
        [prefetch::columns(cx, node, frame), top, block(cx, &node.body, &inner), stores, rotations].concat();
    let unroll = node.marks.unroll.filter(|_| !frame.is_remainder());
    before.push(Stmt::For(For { unroll, ..For::over(node.counter, range, body) }));
    Some(Stmt::guarded(range.is_entered(), before))
}

/// The checker has seen to it that no two lanes meet at a written element within one step.
fn held(cx: &Context, node: &Loop, lanes: Lanes) -> Vec<Held> {
    let references =
        Code::assignments(&node.body).flat_map(|assign| assign.references(&Condition::TRUE)).collect_vec();
    let accesses = || references.iter().map(|reference| &reference.access);
    let mut held = Vec::new();
    for access in accesses().unique().filter(|access| can_hold(cx, access, node, lanes, &references)) {
        let own = references.iter().filter(|reference| reference.access == *access).collect_vec();
        let is_read = !own[0].writes || !own[0].is_unconditional();
        let is_written = own.iter().any(|own| own.writes);
        // Else loading or storing it would be more than the program does.
        if own.iter().any(|own| own.is_unconditional() && (own.writes || !is_written)) {
            held.push(Held { access: access.clone(), is_read, is_written, source: None });
        }
    }
    // A written array is held whole or not at all.
    let loose = accesses().filter(|access| held.iter().all(|own| own.access != **access)).collect_vec();
    let is_written =
        |array| references.iter().any(|reference| reference.writes && reference.access.array == array);
    held.retain(|own| {
        loose.iter().all(|other| other.array != own.access.array) || !is_written(own.access.array)
    });

    for place in held.iter().positions(|own| own.is_read).collect_vec() {
        let next = held[place].access.moved(node.counter, node.range.step);
        held[place].source = [false, true].into_iter().find_map(|one_lane_over| {
            let wanted = next.moved(lanes.counter, i64::from(one_lane_over) * lanes.step);
            Some((held.iter().position(|other| other.access == wanted)?, one_lane_over))
        });
    }
    held
}

/// Whether its lanes lie in different rows, and other spellings of its array are other elements.
fn can_hold(cx: &Context, access: &Access, node: &Loop, lanes: Lanes, references: &[Reference]) -> bool {
    let Some(cell) = access.indices() else { return false };
    let is_offset = |other: Vec<Affine>| cell.iter().zip(other).all(|(a, b)| (b - a).as_constant().is_some());
    let is_apart = |other: &Access| {
        (other.array != access.array || other.indices().is_some_and(is_offset))
            && !other.subscripts.iter().flat_map(Expr::loads).contains(access)
    };
    cx.array(access).is_memory()
        && cell.iter().rev().skip(1).any(|subscript| subscript.mentions(lanes.counter))
        && access.mentions(node.counter)
        && references.iter().all(|reference| is_apart(&reference.access))
}
