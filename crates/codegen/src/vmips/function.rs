//! The function as it was written, in scalar code.

use ir::{Access, Loop, Node, Object, ObjectId, Position, VarKind};
use sim::vmips::Register;
use sim::vmips::instruction::{Address, Instruction};

use super::Emitter;
use super::addresses::Layout;
use super::code::{NAMED, ZERO};

impl<'a> Emitter<'a> {
    pub fn function(&mut self) {
        let function = self.job.function;
        let scalars = self.enter();
        let end = self.code.label();
        self.block_ends.insert(None, end);
        self.nodes(&function.code.body);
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
        for (array, _) in function.code.arrays.iter().filter(|(_, array)| array.is_scalar()) {
            let id = function.array_homes[&array];
            scalars.push((id, self.scalar(id)));
            self.frame.homes.insert(Access::scalar(array, Position::default()), scalars[scalars.len() - 1].1);
        }
        for (id, var) in function.code.vars.iter() {
            if let VarKind::Derived(value) = &var.kind {
                let home = self.variable(var.ty);
                self.set(home, value);
                self.frame.vars.insert(id, home);
            }
        }
        for (array, declared) in function.code.arrays.iter().filter(|(_, array)| !array.is_scalar()) {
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

    fn nodes(&mut self, mut block: &'a [Node]) {
        while let [first, rest @ ..] = block {
            if self.job.function.scope(first).is_some() {
                block = self.sites(block);
            } else {
                self.node(first);
                block = rest;
            }
        }
    }

    pub fn node(&mut self, node: &'a Node) {
        self.code.at = node.at().filter(|_| !matches!(node, Node::Leave(_) | Node::Unreachable(_)));
        match node {
            Node::Assign(assign) => self.assign(assign),
            Node::If { condition, then, otherwise, .. } => {
                self.if_else(condition, |this| this.nodes(then), |this| this.nodes(otherwise));
            }
            Node::Loop(Loop { condition, body, at, .. }) => self.while_loop(condition, |this| {
                this.nodes(body);
                this.code.at = Some(*at);
            }),
            Node::Block { label, body } => {
                let end = self.code.label();
                self.block_ends.insert(Some(*label), end);
                self.nodes(body);
                self.code.place(end);
            }
            Node::Leave(leave) => self.code.jump(self.block_ends[&Some(leave.label)]),
            Node::Unreachable(_) => self.code.jump(self.block_ends[&None]),
            Node::Call(_) | Node::Repoint { .. } | Node::Opaque(_) => {
                unreachable!("the front end refuses such a function")
            }
        }
    }
}
