//! Calls, and what the functions of the C library, of POSIX threads and of OpenMP do.

use frontend::program::{Callee, Expr, Qualifier, Reference, Stmt};
use itertools::Itertools;
use rucc_sema::{DeclFlags, DeclId, DeclKind, Effects, ExprId};

use super::Lowering;
use crate::syntax::is_listed;

const KNOWN: [(Callee, &str); 10] = [
    (Callee::Allocate, "malloc calloc realloc aligned_alloc memalign alloca strdup omp_alloc"),
    (Callee::ThreadNumber, "omp_get_thread_num"),
    (Callee::TeamSize, "omp_get_num_threads"),
    (Callee::SetTeamSize, "omp_set_num_threads"),
    (Callee::TeamNumber, "omp_get_team_num"),
    (Callee::LeagueSize, "omp_get_num_teams"),
    (
        Callee::Identity,
        "omp_get_ancestor_thread_num omp_get_place_num omp_in_parallel omp_in_final omp_get_level \
         omp_get_active_level pthread_self sched_getcpu gettid syscall",
    ),
    (
        Callee::Acquire,
        "omp_set_lock omp_set_nest_lock omp_test_lock omp_test_nest_lock pthread_mutex_lock pthread_mutex_trylock \
         pthread_spin_lock pthread_spin_trylock pthread_rwlock_rdlock pthread_rwlock_wrlock mtx_lock flockfile",
    ),
    (
        Callee::Release,
        "omp_unset_lock omp_unset_nest_lock pthread_mutex_unlock pthread_spin_unlock pthread_rwlock_unlock \
         mtx_unlock funlockfile",
    ),
    (Callee::Wait, "pthread_barrier_wait pthread_cond_wait pthread_cond_timedwait cnd_wait sem_wait"),
];

/// These are sure to write where their first argument points.
const WRITERS: &str = "memset memcpy memmove strcpy strncpy strcat sprintf snprintf rand_r erand48 nrand48";
/// And these to read where their second does.
const COPIERS: &str = "memcpy memmove strcpy strncpy strcat";
/// These change nothing that the program goes on to read.
const READERS: &str = "printf fprintf puts fputs putchar fflush free omp_get_max_threads omp_get_num_procs";

impl Lowering<'_> {
    pub(super) fn call(&mut self, expr: ExprId) -> Expr {
        let (unit, call) = (self.unit, self.unit.as_call(expr).expect("it is a call"));
        let function = call.callee.filter(|&decl| unit.tree[decl].kind == DeclKind::Function);
        let name = function.and_then(|decl| self.library_name(decl)).unwrap_or_default();
        let callee = match function.and_then(|decl| self.functions.get(&decl)) {
            Some(&defined) => Callee::Defined(defined),
            None if is_listed(WRITERS, &name) && !call.arguments.is_empty() => {
                return self.write_through(&name, call.arguments);
            }
            None => match KNOWN.iter().find(|(_, names)| is_listed(names, &name)) {
                Some(&(known, _)) => known,
                None if is_listed(READERS, &name) || unit.math_function(call).is_some() => {
                    return self.opaque(call.arguments.iter().copied());
                }
                None if !name.is_empty()
                    || function.is_some_and(|decl| unit.tree[decl].effects != Effects::Any) =>
                {
                    Callee::Library
                }
                None => Callee::Unknown,
            },
        };
        let arguments = call.arguments.iter().map(|&argument| self.value(argument)).collect();
        let lowered = Expr::Call { callee, arguments, result: unit.scalar(call.ty) };
        match function.is_some_and(|decl| unit.tree[decl].flags.contains(DeclFlags::NORETURN)) {
            true => Expr::Sequence(vec![lowered, Expr::Statement(Box::new(Stmt::Stop))]),
            false => lowered,
        }
    }

    /// A program may well declare OpenMP's functions and the best known of the library's itself.
    fn library_name(&self, function: DeclId) -> Option<String> {
        let (unit, name) = (self.unit, self.unit.name(function));
        let first_mention = unit.words.within(unit.tree[function].name?, 0..usize::MAX).next()?;
        let mut lists = KNOWN.iter().map(|(_, names)| *names).chain([WRITERS, READERS]);
        let is_reserved =
            name.starts_with("omp_") || name.starts_with("__") || lists.any(|list| is_listed(list, &name));
        (is_reserved || unit.is_in_system_header(first_mention))
            .then(|| name.trim_start_matches("__builtin_").into())
    }

    /// Unless the length is a constant, only the first byte is sure to be touched.
    fn write_through(&mut self, name: &str, arguments: &[ExprId]) -> Expr {
        let unit = self.unit;
        let length = arguments
            .get(2)
            .filter(|_| name.starts_with("mem"))
            .and_then(|&length| unit.integer_constant(length));
        let bytes = length.map_or(1, |length| length.clamp(0, i32::MAX.into()) as i64);
        let pointers = arguments.len().min(1 + usize::from(is_listed(COPIERS, name)));
        let mut blocks = arguments[..pointers]
            .iter()
            .map(|&pointer| Reference { bytes, scalar: None, ..self.pointee(pointer) })
            .collect_vec();
        let target = blocks.remove(0);
        let others = arguments[pointers..].iter().map(|&argument| self.value(argument));
        let operands = blocks.into_iter().map(Expr::Load).chain(others).collect();
        let result = Expr::Call { callee: Callee::Library, arguments: vec![], result: None };
        Expr::Sequence(vec![Expr::Store(target, Box::new(Expr::Opaque(operands))), result])
    }

    /// One of the `__atomic` and `__sync` functions. It counts as a read, since its result may tell of another thread.
    pub(super) fn atomic_builtin(&mut self, arguments: &[ExprId]) -> Expr {
        let Some((&pointer, others)) = arguments.split_first() else {
            return Expr::Statement(Box::new(Stmt::Flush));
        };
        let operands = others.iter().map(|&operand| self.value(operand)).collect();
        let effects = Expr::Call { callee: Callee::Library, arguments: operands, result: None };
        Expr::Sequence(vec![
            effects,
            Expr::Load(Reference { qualifier: Qualifier::Atomic, ..self.pointee(pointer) }),
        ])
    }

    fn pointee(&mut self, pointer: ExprId) -> Reference {
        let (unit, ty) = (self.unit, self.unit.tree[pointer].ty);
        unit.reference_to(self.value(pointer), unit.referent(ty).unwrap_or(ty), unit.position(pointer))
    }
}
