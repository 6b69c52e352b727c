//! Compiling, always with the flags that keep results right.

use crate::activity::Activity;
use crate::compile_options::{self, Flag};
use crate::faults::{self, Fault};
use crate::{Client, ElementType, Error, Executable, Result, exit, sys};

impl Client {
    /// Compiles a StableHLO module in text form, for any of this client's devices. A module is code
    /// that can call any kernel of the plugin, so it must be trusted as the plugin is.
    pub fn compile(&self, module: &str) -> Result<Executable> {
        self.compile_with(module, [])
    }

    /// Compiles faster, into slower code, for when only the [analysis](Executable::analysis) is wanted.
    pub fn compile_for_analysis(&self, module: &str) -> Result<Executable> {
        self.compile_with(module, compile_options::for_analysis(self.platform()))
    }

    /// Compiles as [`compile`](Self::compile) does, and has XLA write its listings into `folder`.
    pub fn dump(&self, module: &str, folder: &str) -> Result<()> {
        self.compile_with(module, compile_options::dump_to(folder)).map(drop)
    }

    /// Gives the flags that keep results right to all code in this process that compiles with the same
    /// plugin file, through clients of its own.
    pub fn share_flags(&self) -> Result<()> {
        let mut flags = self.flags_against_faults();
        if flags.is_empty() {
            return Ok(());
        }
        self.compile_checked("func.func @main() { return }", &mut flags)?;
        self.plugin().prepend_to_compile_options(compile_options::overrides(&flags));
        Ok(())
    }

    fn flags_against_faults(&self) -> Vec<Flag> {
        faults::of_platform(self.platform()).into_iter().map(|fault| fault.flag).collect()
    }

    fn compile_with(
        &self,
        module: &str,
        more: impl IntoIterator<Item = Flag>,
    ) -> Result<Executable> {
        let mut flags = self.flags_against_faults();
        flags.extend(more);
        self.compile_checked(module, &mut flags)
    }

    /// A plugin may lack a flag because it no longer has the fault, but it has to show that, once.
    fn compile_checked(&self, module: &str, flags: &mut Vec<Flag>) -> Result<Executable> {
        let given = flags.len();
        let executable = self.compile_with_known(module, flags)?;
        if flags.len() < given {
            let check = |fault: &Fault| self.check_for(fault);
            let check_all = || faults::of_platform(self.platform()).iter().try_for_each(check);
            self.fault_check.get_or_init(check_all).clone()?;
        }
        Ok(executable)
    }

    fn check_for(&self, fault: &Fault) -> Result<()> {
        let executable = self.compile_with_known(fault.check, &mut self.flags_against_faults())?;
        let (device, mut is_right) = (&self.devices()[0], [0]);
        let one = self.upload(&1_f32.to_ne_bytes(), ElementType::F32, &[], device)?;
        executable.execute(device, [&one], &[])?.0[0].read(0, &mut is_right)?;
        let (path, flag) = (self.plugin().path().to_owned(), fault.flag.0);
        (is_right == [1]).then_some(()).ok_or(Error::WrongResults {
            path,
            flag,
            effect: fault.effect,
        })
    }

    /// Takes out of `flags` those that the plugin does not know.
    fn compile_with_known(&self, module: &str, flags: &mut Vec<Flag>) -> Result<Executable> {
        loop {
            let compiled = self.compile_once(module, &compile_options::encode(flags));
            let Err(Error::Xla { message }) = &compiled else { return compiled };
            let is_unknown = |(name, _): &Flag| {
                message.contains("No such compile option") && message.contains(name)
            };
            let Some(unknown) = flags.iter().position(is_unknown) else { return compiled };
            flags.remove(unknown);
        }
    }

    fn compile_once(&self, module: &str, options: &[u8]) -> Result<Executable> {
        Activity::on_new_thread("jab-compile", || {
            let format = "mlir";
            let program = sys::PJRT_Program {
                code: module.as_ptr().cast(),
                code_size: module.len(),
                format: format.as_ptr().cast(),
                format_size: format.len(),
                ..Default::default()
            };
            let mut args = sys::PJRT_Client_Compile_Args {
                client: self.handle,
                program: &program,
                compile_options: options.as_ptr().cast(),
                compile_options_size: options.len(),
                ..Default::default()
            };
            // SAFETY: the program and the options outlive the call.
            let compiled = unsafe { self.plugin().call(&mut args) };
            exit::stay_ahead_of_plugin();
            compiled?;
            // SAFETY: the call has given us the executable.
            unsafe { Executable::from_handle(self.plugin(), self.handle, args.executable) }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Plugin;

    #[test]
    fn a_flag_that_the_plugin_does_not_know_is_left_out() {
        let client = Client::new(Plugin::load(&crate::find_plugin().unwrap()).unwrap()).unwrap();
        let (_, value) = compile_options::for_analysis("cpu").unwrap();
        let module = "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }";
        assert_eq!(
            client.compile_with(module, [("xla_no_such_flag", value)]).unwrap().sizes().temp_bytes,
            Some(0)
        );
    }
}
