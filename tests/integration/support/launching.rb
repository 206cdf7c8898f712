# For tests of `memprof run`, which mostly run tests/targets/launched.rb.
module Launching
  SCRIPT = 'launched.rb'.freeze
  PATH = File.join(IntegrationTestCase::TARGETS, SCRIPT)
  PROGRAM = [*Rubies::DEBIAN.command, PATH].freeze

  def saved = File.join(folder, 'saved.memprof')

  # Gives memprof's own process, and the program's pid.
  def launch(*options, command: PROGRAM, program: IntegrationTestCase::MEMPROF)
    run = start([program, 'run', *options, '--', *command],
                env: memprof_env, err: File.join(folder, 'messages'))
    [run, run.ask('pid').to_i]
  end

  def allocated(profile, mark) = site(profile, SCRIPT, mark, mark.capitalize)&.fetch('allocated')

  def executable(name, text)
    File.join(folder, name).tap { File.write(_1, text, perm: 0o755) }
  end

  def state_of(pid) = File.read("/proc/#{pid}/stat")[/.*\) (.)/m, 1]
end
