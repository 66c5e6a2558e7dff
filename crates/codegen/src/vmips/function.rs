//! The function as it was written, in scalar code.

use ir::{Access, Flow, Object, ObjectId, Position, VarKind};
use sim::vmips::Register;
use sim::vmips::instruction::{Address, Instruction, R};

use super::Emitter;
use super::addresses::Layout;
use super::code::ZERO;

const NAMED: Address = Address { base: R(0), offset: 0 };

impl<'a> Emitter<'a> {
    pub fn function(&mut self) {
        let function = self.job.function;
        let scalars = self.enter();
        let end = self.code.label();
        self.exits.push(end);
        self.flows(&function.body);
        self.code.place(end);
        self.code.at = None;
        for (id, home) in scalars.into_iter().filter(|(id, _)| function.objects[*id].is_result) {
            let label = self.data.labels[&id].clone();
            self.store_at(NAMED, function.objects[id].element, home).name = Some(label);
        }
        self.code.push(Instruction::Halt);
    }

    /// Gives every scalar a register, and every array its address. Gives the scalars that may be assigned.
    fn enter(&mut self) -> Vec<(ObjectId, Register)> {
        let (function, mut scalars) = (self.job.function, Vec::new());
        for (&var, &id) in &function.input_homes {
            let home = self.scalar(id);
            self.frame.vars.insert(var, home);
        }
        for (array, _) in function.tables.arrays.iter().filter(|(_, it)| it.is_scalar()) {
            let id = function.array_homes[&array];
            scalars.push((id, self.scalar(id)));
            self.frame.homes.insert(Access::scalar(array, Position::default()), scalars[scalars.len() - 1].1);
        }
        for (id, var) in function.tables.vars.iter() {
            if let VarKind::Derived(value) = &var.kind {
                let home = self.variable(var.ty);
                self.set(home, value);
                self.frame.vars.insert(id, home);
            }
        }
        for (array, declared) in function.tables.arrays.iter().filter(|(_, it)| !it.is_scalar()) {
            let id = function.array_homes[&array];
            let (base, lead) = (self.code.named(&self.data.labels[&id]), self.job.images[id.index()].lead);
            let strides =
                self.strides(&declared.extents[usize::from(!declared.is_memory())..], declared.element.bytes);
            let base = Address { base, offset: lead as i64 };
            self.frame.arrays.insert(array, Layout { base, strides, is_at_start: lead == 0 });
        }
        scalars
    }

    fn scalar(&mut self, id: ObjectId) -> Register {
        let Object { element, is_input, ref name, .. } = self.job.function.objects[id];
        let home = self.variable(element);
        let Some(label) = self.data.labels.get(&id).filter(|_| is_input && name != "return").cloned() else {
            return home;
        };
        let load = match home {
            Register::Integer(home) if self.data.is_parameter(&label) => self.code.copy(home, ZERO),
            _ => self.load_at(NAMED, element, home),
        };
        load.name = Some(label);
        home
    }

    pub fn flows(&mut self, mut block: &'a [Flow]) {
        while let [first, rest @ ..] = block {
            block = match first {
                Flow::Site(..) => self.sites(block),
                _ => {
                    self.flow(first);
                    rest
                }
            };
        }
    }

    pub fn flow(&mut self, flow: &'a Flow) {
        self.code.at = flow.at();
        match flow {
            Flow::Assign(assign) => self.assign(assign),
            Flow::If { condition, then, otherwise, .. } => {
                let (other, done) = (self.code.label(), self.code.label());
                self.branch(condition, false, other);
                self.flows(then);
                self.code.jump(done);
                self.code.place(other);
                self.flows(otherwise);
                self.code.place(done);
            }
            Flow::While { condition, body, at } => {
                let (again, done) = (self.code.label(), self.code.label());
                self.branch(condition, false, done);
                let head = self.code.lines.len();
                self.code.place(again);
                self.exits.push(done);
                self.flows(body);
                self.exits.pop();
                self.code.at = Some(*at);
                self.branch(condition, true, again);
                self.code.hoist(head);
                self.code.place(done);
            }
            Flow::Break => self.code.jump(self.exits[self.exits.len() - 1]),
            Flow::Return | Flow::Abort(_) => self.code.jump(self.exits[0]),
            Flow::Site(_, body) => self.flows(body),
        }
    }
}
