require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# As under proc_mem.force_override=never, where code is written a word at a time by ptrace.
class UnforcedWritesTest < FaultTestCase
  include Commanded

  def memprof(*arguments, fault: nil, **options) = super(*arguments, fault: [*fault, 'no-forced-write'].join(','), **options)

  def test_recordings_snapshots_and_store_hooks
    unharmed('busy') do |target|
      code = code_of(target.pid)
      assert_operator memprof!('attach', target.pid, '--verbose').err.scan(/hold \d+ of process/).size, :>, 10
      memprof!('detach', target.pid)
      assert_attach_counts_exactly target
      assert_equal 1, File.read("/proc/#{target.pid}/maps").scan(/ r-xp 0+ 00:00 0 *$/).size, 'there is not one area'
      assert_match(/Thread: \d+ live/, memprof!('why', target.pid, 'Thread').out)
      refute_match(/cannot write/, memprof!('leaks', target.pid, '--duration', 1, '--verbose').err)
      assert_code code, target.pid
    end
  end

  # Each word of the undo log, of a patch and of the slack is a step.
  %w[attach detach].each do |command|
    define_method("test_killed_between_the_words_of_#{command}") do
      stride = EVERY_STEP ? 1 : STRIDE * (command == 'attach' ? 30 : 7) + 1
      last = 1.step(by: stride).find do |step|
        target = start_commanded('busy')
        code = code_of(target.pid)
        memprof!('attach', target.pid) if command == 'detach'
        result = memprof(command, target.pid, fault: "kill-at-#{step}")
        allocate(target, 10)
        assert_detach_restores code, target.pid, "step #{step}"
        assert_attach_counts_exactly target, "step #{step}"
        assert_code code, target.pid, "step #{step}"
        assert_predicate target.finish, :success?
        result.status.success?
      end
      assert_operator last, :>, 29
    end
  end
end
