//! The stack of the Python interpreter, of version 3.9 or later.

use std::ffi::CStr;
use std::sync::LazyLock;

use crate::facade::{memory, os};
use crate::wire::Frame;

macro_rules! functions {
    ($($name:ident)*) => {
        /// Their addresses.
        #[allow(non_snake_case, reason = "the names are Python's")]
        struct Functions { $($name: usize,)* }

        static FUNCTIONS: LazyLock<Option<Functions>> = LazyLock::new(|| {
            Some(Functions { $($name: Some(os::symbol(stringify!($name))).filter(|&address| address != 0)?,)* })
        });
    };
}

functions!(
    Py_IsInitialized PyGILState_Ensure PyGILState_Release PyEval_GetFrame PyFrame_GetBack PyFrame_GetCode
    PyFrame_GetLineNumber PyObject_GetAttrString PyUnicode_EncodeFSDefault PyBytes_AsString PyErr_Fetch PyErr_Restore
    Py_IncRef Py_DecRef
);

/// A code object and a line in it.
pub(super) type Line = (usize, u32);

/// An address within the interpreter, if the process has one.
pub(super) fn interpreter() -> Option<usize> {
    FUNCTIONS.as_ref().map(|python| python.PyEval_GetFrame)
}

/// Gives `work` up to `most` lines that Python is running, innermost first, and a way to describe each.
pub(super) fn with_stack<T>(most: usize, work: impl FnOnce(Vec<Line>, &dyn Fn(Line) -> Frame) -> T) -> Option<T> {
    let python = FUNCTIONS.as_ref().filter(|python| memory::call(python.Py_IsInitialized, &[]) as i32 != 0)?;
    let state = memory::call(python.PyGILState_Ensure, &[]);
    let (mut lines, mut frame) = (Vec::new(), memory::call(python.PyEval_GetFrame, &[]));
    while frame != 0 && lines.len() < most {
        let line = (memory::call(python.PyFrame_GetLineNumber, &[frame]) as i32).max(1) as u32;
        lines.push((python.part(python.PyFrame_GetCode, frame), line));
        frame = python.part(python.PyFrame_GetBack, frame);
    }
    let result = (!lines.is_empty()).then(|| work(lines, &|line| python.describe(line)));
    memory::call(python.PyGILState_Release, &[state]);
    result
}

impl Functions {
    /// What `getter` gives for a running frame, which keeps that alive.
    fn part(&self, getter: usize, frame: usize) -> usize {
        let part = memory::call(getter, &[frame]);
        memory::call(self.Py_DecRef, &[part]);
        part
    }

    fn describe(&self, (code, line): Line) -> Frame {
        // The code object is kept from now on, so that no other can get its address.
        memory::call(self.Py_IncRef, &[code]);
        Frame { file: self.text(code, c"co_filename"), function: self.text(code, c"co_name"), line, offset: 0 }
    }

    /// An attribute that is text. Python's pending exception stays as it is.
    fn text(&self, object: usize, attribute: &CStr) -> String {
        let mut error = [0_usize; 3];
        memory::call(self.PyErr_Fetch, &error.each_mut().map(memory::address_of));
        let text = memory::call(self.PyObject_GetAttrString, &[object, attribute.as_ptr() as usize]);
        let bytes = if text == 0 { 0 } else { memory::call(self.PyUnicode_EncodeFSDefault, &[text]) };
        let result = (bytes != 0).then(|| memory::text(memory::call(self.PyBytes_AsString, &[bytes])));
        memory::call(self.Py_DecRef, &[text]);
        memory::call(self.Py_DecRef, &[bytes]);
        memory::call(self.PyErr_Restore, &error);
        result.unwrap_or_default()
    }
}
