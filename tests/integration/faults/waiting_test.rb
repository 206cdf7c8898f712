require_relative '../support/cgroup'
require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# A wait is neither cut short nor begun again. memprof's system calls run on the waiting thread.
class WaitingTest < FaultTestCase
  include Cgroup::Testing
  include Commanded

  def begin_wait(target, kind)
    assert_equal 'waiting', target.ask(kind)
    wait_until('it is asleep') { ProcessState.run_states(target.pid).uniq == ['S'] }
  end

  def cycle(target) = %w[attach detach].each { memprof!(_1, target.pid) }

  # If a hold started its clock again, it would never end.
  def result_of_timed(target, kind)
    begin_wait(target, kind)
    wait_until("#{kind} has ended") { cycle(target) && target.output.ready? }
    target.read_line
  end

  def result_of_endless(target, kind)
    begin_wait(target, kind)
    block_given? ? yield : cycle(target)
    refute_predicate target.output, :ready?, "#{kind} ended by itself"
    target.ask('release')
  end

  on_rubies 'waits_in_ruby', Rubies::OLDEST_AND_NEWEST do |ruby|
    assert_unharmed('waiting.rb', ruby: ruby) do |target|
      assert_equal 'true in full', result_of_timed(target, 'sleep')
      assert_equal 'nil in full', result_of_timed(target, 'select-timeout')
      { 'select' => true, 'read' => 'data', 'pop' => :item, 'accept' => 'knock', 'wait' => 5 }.each do |kind, result|
        assert_equal "#{result.inspect} in full", result_of_endless(target, kind), kind
      end
    end
  end

  # The kernel restarts each of these in a different way, and epoll_wait not at all.
  RAW_RESULTS = { 'read' => '8', 'poll' => '1', 'ppoll' => '1', 'epoll_wait' => '1' }.freeze

  as_each_user 'bare_system_calls' do
    assert_unharmed('raw_waits.rb', ruby: QUICK_RUBY) do |target|
      RAW_RESULTS.each { |kind, result| assert_equal result, result_of_endless(target, kind), kind }
      assert_equal '0', result_of_timed(target, 'nanosleep')
    end
  end

  # A thread of a throttled group gets no CPU to stop on before memprof gives up its first try.
  as_root 'epoll_wait_in_a_throttled_group', because: 'it makes a control group' do
    group = cgroup(cpus: 1)
    target = start_ruby('raw_waits.rb', ruby: QUICK_RUBY, through: group.prefix)
    begin_wait(target, 'epoll_wait')
    burner = start([*group.prefix, 'sh', '-c', 'echo ready; while :; do :; done'])
    group.cpus = 0.02
    # With so little CPU a command may give up, and the wait must survive that too.
    (%w[attach detach] * 4).each do |command|
      result = memprof(command, target.pid)
      assert_includes [0, 1], result.status.exitstatus
      refute_match(/has exited/, result.err)
    end
    burner.kill
    group.cpus = 1
    wait_until('it is asleep again') { ProcessState.run_states(target.pid).uniq == ['S'] }
    memprof('detach', target.pid)
    cycle(target)
    assert_equal '1', target.ask('release')
  end

  # Here it is the routine that has to restart the call.
  as_each_user 'bare_system_calls_when_memprof_is_killed' do
    assert_unharmed('raw_waits.rb', ruby: QUICK_RUBY) do |target|
      RAW_RESULTS.each do |kind, result|
        outcome = result_of_endless(target, kind) do
          refute_predicate memprof('attach', target.pid, fault: 'kill-at-8').status, :success?
          wait_until('it is asleep again') { ProcessState.run_states(target.pid).uniq == ['S'] }
        end
        assert_equal result, outcome, kind
      end
    end
  end
end
