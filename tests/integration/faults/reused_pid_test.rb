require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# Another process gets the pid of a target that died. It all happens in a pid namespace.
class ReusedPidTest < FaultTestCase
  include Commanded

  PID = 5000
  NAMESPACE = %w[unshare --pid --fork --mount-proc --kill-child].freeze

  def inside = ['nsenter', "--target=#{@init}", '--pid', '--mount', "--wd=#{folder}"]

  def memprof(*arguments, **options) = super(*arguments, through: inside, **options)

  def create_namespace
    skip 'needs root and a kernel that lets it make a pid namespace' unless system(*NAMESPACE, 'true', err: File::NULL)
    # Its first process reaps the keepers.
    holder = Target.new([*NAMESPACE, 'sh', '-c', 'echo ready; sleep 3600 & wait'])
    @targets << holder
    holder.read_line
    @init = File.read("/proc/#{holder.pid}/task/#{holder.pid}/children").to_i
  end

  # Gives it, and its pid outside the namespace.
  def start_with_pid(pid)
    choose = ['sh', '-c', "echo #{pid - 1} >/proc/sys/kernel/ns_last_pid && \"$@\"; exit", 'sh']
    target = start_commanded(through: [*inside, *choose])
    outer = 2.times.inject(target.pid) { |parent, _| File.read("/proc/#{parent}/task/#{parent}/children").to_i }
    assert_equal pid, ProcessState.status(outer)['NSpid'].split.last.to_i
    [target, outer]
  end

  def record_and_replace
    create_namespace
    first, = start_with_pid(PID)
    memprof!('attach', PID, '--duration', '1h')
    allocate(first, 100)
    yield if block_given?
    first.tell('exit!')
    first.finish
    start_with_pid(PID)
  end

  def assert_told_apart(second, outer)
    code = code_of(outer)
    assert_keeps_state(outer) do
      allocate(second, 50)
      result = memprof!('report', PID, '--format', 'json')
      assert_match(/pid #{PID} has been reused/, result.err)
      assert_equal ['exited', 100], JSON.parse(result.out).then { [_1.dig('process', 'state'), counted(_1)] }
      %w[reset detach].each { assert_match(/is not attached/, memprof(_1, PID).err) }
      assert_code code, outer

      memprof!('attach', PID)
      allocate(second, 1000)
      memprof!('detach', PID)
      assert_equal 1000, counted(report(PID))
    end
    assert_predicate second.finish, :success?
  end

  as_each_user 'after_the_keeper_has_saved' do
    assert_told_apart(*record_and_replace)
  end

  as_each_user 'before_the_keeper_has_noticed' do
    keeper = nil
    replacement = record_and_replace { stop(keeper = wait_until('there is a keeper') { keepers.first }) }
    Process.kill(:CONT, keeper)
    assert_told_apart(*replacement)
  end
end
