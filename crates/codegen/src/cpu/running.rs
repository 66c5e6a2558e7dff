//! Running sums, as in `b[i] = b[i - 1] + a[i]` or `b[i] = sum += a[i]`: each vector adds up its own lanes, and
//! then adds what was carried in. Likewise a scalar that keeps its value until an iteration replaces it, as in
//! `if (valid[i]) last = a[i]; b[i] = last`.

use ir::{Access, Accumulation, Affine, Assign, BinaryOp, Errno, Expr, MathFunction, Type};
use itertools::Itertools;
use opt::lower::{Code, Loop, Stamp};

use super::emitter::Emitter;
use super::frame::{Frame, Lanes};
use crate::c::{self, Stmt};

/// The operations in `runtime/` that work across the lanes of a vector.
pub const PREFIX_SUMS: MathFunction = MathFunction { name: "prefix_sums", errno: Errno::Never };
pub const LAST_LANE: MathFunction = MathFunction { name: "last_lane", errno: Errno::Never };

pub const LATEST: MathFunction = MathFunction { name: "latest", errno: Errno::Never };
pub const SHIFTED_IN: MathFunction = MathFunction { name: "shifted_in", errno: Errno::Never };
/// With fewer lanes, the shuffles cost more than the chain of additions.
const LEAST_LANES: usize = 4;

/// What an assignment adds to or replaces, if that is what it left in the iteration before and more than the end result is used.
pub fn previous(assign: &Assign, it: &Loop) -> Option<Access> {
    let previous = assign.target.moved(it.counter, -it.range.step);
    let is_local = Code::locals(&it.body).contains(&previous.array);
    let is_watched = Code::assignments(&it.body)
        .any(|other| other.loads().contains(&previous) && other.target != previous);
    let is_folded = it.reductions.iter().any(|it| it.cells.contains(&previous)) && !is_watched;
    let is_running = !is_local && !is_folded && it.is_innermost();
    let is_record =
        it.reductions.iter().any(|it| it.how != Accumulation::Latest && it.cells.contains(&previous));
    let is_held = assign.replaces() && is_watched && !is_record;
    (is_running && previous.indices().is_some() && (is_held || assign.increment(&previous).is_some()))
        .then_some(previous)
}

pub fn has_running_sum(it: &Loop) -> bool {
    Code::assignments(&it.body).any(|assign| previous(assign, it).is_some())
}

/// A loop's body as it is rewritten, and what must happen around the loop.
#[derive(Default)]
struct Rewritten {
    body: Vec<Code>,
    temporaries: Vec<Access>,
    starts: Vec<Assign>,
    ends: Vec<Assign>,
}

impl Emitter<'_> {
    /// The whole vectors of the loop, unless it has to stay scalar.
    pub fn running_stage(&mut self, it: &Loop, last: &Affine, lanes: Lanes, frame: &Frame) -> Option<Stmt> {
        let (locals, body) = match &it.body[..] {
            [Code::Scope { locals, body }] => (locals.clone(), &body[..]),
            body => (vec![], body),
        };
        let rewritten =
            self.rewrite_sums(it, body).filter(|_| lanes.width >= LEAST_LANES && frame.rows.is_none())?;
        let Rewritten { body, temporaries, starts, ends } = rewritten;
        let is_running = |cell: &Access| ends.iter().any(|end| end.target == *cell);
        let reductions = it.reductions.iter().filter(|it| !is_running(&it.cells[0])).cloned().collect();
        let it = Loop { body: vec![Code::Scope { locals, body }], reductions, ..it.clone() };
        let vector = Frame { lanes: Some(Lanes { vectors: 1, ..lanes }), ..frame.clone() };
        let mut out = temporaries.iter().map(|it| self.declare(it.array, &vector)).collect_vec();
        for Assign { target, value, .. } in &starts {
            let start = self.scalar(value, frame);
            let ty = self.support.vector(self.nest.arrays[target.array].element, lanes.width);
            out.push(Stmt::Assign(
                self.stored(target, &vector),
                c::Expr::call(format!("{ty}_splat"), [start]),
            ));
        }
        out.push(self.stages(&it, last, std::slice::from_ref(&vector)).remove(0));
        out.extend(ends.iter().flat_map(|end| self.scalar_assign(end, &vec![], frame)));
        Some(self.if_a_block_fits(last, &vector, out))
    }

    fn rewrite_sums(&mut self, it: &Loop, body: &[Code]) -> Option<Rewritten> {
        let (mut out, mut renamed) = (Rewritten::default(), Vec::<(Access, Access)>::new());
        for mut code in body.iter().cloned() {
            code.rewrite_accesses(&mut |access| {
                if let Some((_, now)) = renamed.iter().find(|it| it.0 == *access) {
                    *access = now.clone();
                }
            });
            let Code::Assign(assign, stamp) = &code else { return None };
            let Some(previous) = previous(assign, it) else {
                out.body.push(code);
                continue;
            };
            if assign.replaces() {
                renamed.push((previous, self.rewrite_held(assign, stamp, &mut out)));
                continue;
            }
            let (target, ty) = (assign.target.clone(), assign.value.ty);
            let wrapping = if ty.is_float() { ty } else { Type::unsigned(ty.bytes) };
            let [carried, sums] = ["carried", "sums"].map(|name| self.temporary(name, wrapping, None));
            let now = if previous == target { self.temporary("now", ty, None) } else { target.clone() };
            let load = |access: &Access| self.nest.load(access.clone());
            let across = |function, value| Expr::call(function, vec![value], wrapping);
            let plus_carried = |value| Expr::binary(BinaryOp::Add, load(&carried), value);
            let steps = [
                Assign::new(sums.clone(), assign.increment(&previous)?.cast(wrapping)),
                Assign::new(sums.clone(), across(PREFIX_SUMS, load(&sums))),
                Assign::new(now.clone(), plus_carried(load(&sums)).cast(ty)),
                Assign::new(carried.clone(), plus_carried(across(LAST_LANE, load(&sums)))),
            ];
            out.body.extend(steps.map(|step| Code::Assign(step, stamp.clone())));
            out.starts.push(Assign::new(carried.clone(), load(&previous).cast(wrapping)));
            if previous == target {
                out.ends.push(Assign::new(target.clone(), load(&carried).cast(ty)));
                out.temporaries.push(now.clone());
                renamed.push((target, now));
            }
            out.temporaries.extend([carried, sums]);
        }
        // A use that came before its scalar was rewritten would see the value from before the loop.
        let is_stale = |load: &Access| renamed.iter().any(|it| it.0 == *load);
        let is_whole = !Code::assignments(&out.body).flat_map(Assign::loads).any(is_stale);
        is_whole.then_some(out)
    }

    /// Gives the temporary that has the scalar's new value in each lane.
    fn rewrite_held(&mut self, assign: &Assign, stamp: &Stamp, out: &mut Rewritten) -> Access {
        let (Assign { guard, target, value, .. }, ty) = (assign, assign.value.ty);
        let [carried, now, given] = ["carried", "now", "given"].map(|name| self.temporary(name, ty, None));
        let load = |access: &Access| self.nest.load(access.clone());
        let across = |function, values| Expr::call(function, values, ty);
        let copy = out.body.pop_if(|code| matches!(code, Code::Assign(it, _) if it.copies(target)));

        let [zero, one] = [0, 1].map(|it| Expr::number(it, ty));
        let mut steps = match guard {
            None => vec![Assign::new(now.clone(), value.clone())],
            Some(guard) => vec![
                Assign::new(given.clone(), Expr::select(guard.clone(), one, zero.clone())),
                Assign::new(now.clone(), Expr::select(load(&given), value.clone(), zero)),
                Assign::new(now.clone(), across(LATEST, vec![load(&given), load(&now), load(&carried)])),
            ],
        };
        if let Some(Code::Assign(copy, _)) = copy {
            steps.push(Assign::new(copy.target, across(SHIFTED_IN, vec![load(&carried), load(&now)])));
        }
        steps.push(Assign::new(carried.clone(), across(LAST_LANE, vec![load(&now)])));
        out.body.extend(steps.into_iter().map(|step| Code::Assign(step, stamp.clone())));
        out.starts.push(Assign::new(carried.clone(), load(target)));
        out.ends.push(Assign::new(target.clone(), load(&carried)));
        out.temporaries.extend([carried, now.clone(), given]);
        now
    }
}
