//! The return addresses on this thread's stack.

use super::memory;

/// A return address, and where the stack holds it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Return {
    pub(crate) address: usize,
    pub(crate) place: usize,
}

type Visitor<'v> = &'v mut dyn FnMut(Return) -> bool;

#[allow(improper_ctypes, reason = "the unwinder only passes the visitor on")]
unsafe extern "C" {
    fn _Unwind_Backtrace(step: extern "C" fn(usize, &mut Visitor) -> i32, visit: &mut Visitor) -> i32;
    fn _Unwind_GetIP(context: usize) -> usize;
    fn _Unwind_GetCFA(context: usize) -> usize;
}

impl Return {
    /// Whether the stack still holds it. All the returns within it must be current.
    pub(crate) fn is_current(self) -> bool {
        memory::read::<usize>(self.place) == self.address
    }
}

/// Gives `visit` each return, innermost first, until it gives false or the frame of a signal's handler is reached.
pub(crate) fn unwind(mut visit: Visitor) {
    extern "C" fn step(context: usize, visit: &mut Visitor) -> i32 {
        // SAFETY: the unwinder passes its own context.
        let found = unsafe { Return { address: _Unwind_GetIP(context), place: _Unwind_GetCFA(context) - 8 } };
        // `_URC_NO_REASON`, or `_URC_END_OF_STACK`.
        if found.address != 0 && found.is_current() && visit(found) { 0 } else { 5 }
    }
    // SAFETY: `step` has the signature that the unwinder expects.
    unsafe { _Unwind_Backtrace(step, &mut visit) };
}
