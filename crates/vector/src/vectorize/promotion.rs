//! Register promotion, of the elements that lowering has found to be fixed throughout a loop.
//!
//! ```text
//!                              c_0 = load(&c[j])
//! for k: c[j] += a[k][j]  =>   for k: c_0 = c_0 + load(&a[k][j])
//!                              store(&c[j], c_0)
//! ```

use std::rc::Rc;

use ir::Access;
use opt::lower::Loop;
use opt::polyhedra::Range;

use super::frame::Frame;
use super::widen::Widener;
use super::{Context, prefetch, strip_mine};
use crate::Stmt;

pub fn around_loop(cx: &mut Context, node: &Loop, range: &Range, whole: &Frame) -> Vec<Stmt> {
    if node.promoted.accesses.is_empty() {
        return strip_mine::lower(cx, node, range, whole);
    }
    let (mut loads, mut stores, mut held) = (Vec::new(), Vec::new(), Vec::new());
    for (element, instance) in itertools::iproduct!(&node.promoted.accesses, &whole.instances()) {
        let (access, frame) = (instance.shifted(element, Access::substitute), &instance.frame);
        let identity = cx.identity(&access, frame);
        let name = format!("{}_{}", cx.array(&access).name, held.len());
        // A single lane of a vector variable is as good as a register.
        if held.iter().any(|(own, _)| *own == identity) || frame.lanes.is_none() && cx.holds_vectors(&access)
        {
            continue;
        }
        let load = cx.load(&access);
        let (variable, store) = if frame.lanes.is_some() && Widener::new(cx, frame).varies(&load) {
            loads.extend(prefetch::next_tile(cx, &access, frame, whole));
            let vector = Widener::new(cx, frame).load(&access, None);
            let variable = cx.kernel.define(&name, vector, &mut loads);
            let vector = cx.kernel.read(variable.clone());
            (variable, Widener::new(cx, frame).store(&access, vector, None))
        } else {
            let variable = cx.kernel.define(&name, cx.scalar(&load, frame).into(), &mut loads);
            (variable.clone(), Stmt::Assign(cx.place(&access, frame), cx.load(&variable).into()))
        };
        stores.extend(node.stores_to(element).then_some(store));
        held.push((identity, variable));
    }
    let mut inner = whole.clone();
    Rc::make_mut(&mut inner.promoted).extend(held);
    Stmt::guarded(
        node.touches_promoted(range),
        [loads, strip_mine::lower(cx, node, range, &inner), stores].concat(),
    )
}
