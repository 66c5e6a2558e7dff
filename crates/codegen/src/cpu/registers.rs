//! Holds a loop's kept elements in variables: loads them before it, and stores them after.

use ir::Access;
use opt::lower::Loop;
use opt::polyhedra::Range;

use super::emitter::Emitter;
use super::frame::{Frame, Replica};
use crate::c::{Expr, Stmt};

impl Emitter<'_> {
    pub fn with_registers(
        &mut self,
        it: &Loop,
        range: &Range,
        whole: &Frame,
        generate: impl FnOnce(&mut Self) -> Vec<Stmt>,
    ) -> Vec<Stmt> {
        if it.promoted.accesses.is_empty() {
            return generate(self);
        }
        let (mut loads, mut stores, mut held) = (Vec::new(), Vec::new(), Vec::new());
        for kept in &it.promoted.accesses {
            let written = it.stores_to(kept);
            for instance in whole.instances().into_iter().flatten() {
                let (mut access, frame) = (kept.clone(), &instance.frame);
                access.substitute(&instance.shift());
                let key = self.register_key(&access, frame);
                // A single lane of a vector variable is as good as a register.
                if held.iter().any(|(own, _)| *own == key)
                    || frame.lanes.is_none() && self.holds_vectors(&access)
                {
                    continue;
                }
                let element = self.nest.arrays[access.array].element;
                let name = self.fresh(&format!("{}_{}", self.nest.arrays[access.array].name, held.len()));
                let (ty, load, store) =
                    match frame.lanes.filter(|lanes| self.varies_at(&access, lanes.counter)) {
                        Some(lanes) => {
                            let (load, store) =
                                self.vector_transfers(&access, Expr::word(&name), lanes, frame);
                            loads.extend(self.prefetch_next_tile(&access, frame, whole));
                            (self.support.vector(element, lanes.width), load, store)
                        }
                        None => {
                            let place = self.place(&access, frame);
                            (element.name.into(), place.clone(), vec![Stmt::Assign(place, Expr::word(&name))])
                        }
                    };
                loads.push(Stmt::define(ty, &name, load));
                stores.extend(store.into_iter().filter(|_| written));
                held.push((key, name));
            }
        }
        let outside = self.registers.clone();
        self.registers.extend(held);
        let body = [loads, generate(self), stores].concat();
        self.registers = outside;
        self.guarded(&it.touches_promoted(range), body)
    }

    /// The variable that stands in for an element, if one does.
    pub fn register(&self, access: &Access, frame: &Frame) -> Option<Expr> {
        self.registers.get(&self.register_key(access, frame)).map(Expr::word)
    }

    pub fn register_key(&self, access: &Access, frame: &Frame) -> (Access, Replica) {
        let copies = self.replications.get(&access.array);
        (access.clone(), copies.map(|copies| copies.narrow(&frame.replica)).unwrap_or_default())
    }
}
