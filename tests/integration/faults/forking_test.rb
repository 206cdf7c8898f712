require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# Ruby starts programs with fork as root, and with vfork as anyone else.
class ForkingTest < FaultTestCase
  include Commanded

  FORKING = 'starts_processes.rb'.freeze
  ANSWERS = { 'fork' => '5', 'fork-twice' => '7', 'system' => '8', 'spawn' => '9', 'backticks' => 'quoted',
              'missing' => 'nil' }.freeze

  # From 3.3 on, Ruby ends its timer thread before a fork and starts another, which has a new id.
  def comparable(state, pid)
    return state if state.nil? || QUICK_RUBY.series < 303

    state.merge(threads: [state[:threads][pid], state[:threads].except(pid).values.tally])
  end

  def assert_counts(count, pid)
    report = report(pid)
    assert_equal count, counted(report, FORKING)
    assert_empty report['sites'].select { _1['class'] == 'InChild' }
    assert_equal(*report['objects'].values_at('vm_allocated', 'allocated'))
  end

  def assert_records(target, pid)
    memprof!('attach', pid)
    allocate(target, 3000)
    assert_counts 3000, pid
    memprof!('detach', pid)
  end

  def enter_child(target)
    assert_equal 'in child', target.ask('child')
    File.read("/proc/#{target.pid}/task/#{target.pid}/children").to_i
  end

  on_rubies 'children_leave_the_counts_exact', Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_ruby(FORKING, ruby: ruby)
    memprof!('attach', target.pid)
    ANSWERS.merge('fork-in-thread' => '6').each do |command, answer|
      assert_equal answer, target.ask(command), command
      allocate(target, 1000)
    end
    assert_counts 7000, target.pid
    memprof!('detach', target.pid)
    assert_predicate target.finish, :success?
  end

  as_each_user 'parent_is_unharmed' do
    assert_unharmed(FORKING, ruby: QUICK_RUBY) do |target|
      memprof!('attach', target.pid)
      ANSWERS.each_key { target.ask(_1) }
      memprof!('detach', target.pid)
    end
  end

  as_each_user 'attach_and_detach_while_it_forks' do
    assert_unharmed(FORKING, ruby: QUICK_RUBY) do |target|
      %w[attach detach attach detach].each do |command|
        running = Thread.new { memprof(command, target.pid) }
        ANSWERS.each { |name, answer| assert_equal answer, target.ask(name) } while running.alive?
        assert_predicate running.value.status, :success?, running.value.err
      end
    end
  end

  on_rubies 'child_is_attached_and_detached', Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_ruby(FORKING, ruby: ruby)
    code = code_of(target.pid)
    memprof!('attach', target.pid)
    allocate(target, 100)
    child = enter_child(target)
    assert_keeps_state(child) { assert_records target, child }
    assert_code code, child
    assert_equal 'left with 0', target.ask('leave')

    allocate(target, 100)
    assert_counts 200, target.pid
    memprof!('detach', target.pid)
    assert_code code, target.pid
  end

  as_each_user 'detach_alone_cleans_a_child' do
    assert_unharmed(FORKING, ruby: QUICK_RUBY) do |target|
      code = code_of(target.pid)
      memprof!('attach', target.pid)
      child = enter_child(target)
      refute code == code_of(child), 'the child has inherited no patches'
      assert_keeps_state(child) { assert_match(/Removed memprof's hooks/, memprof!('detach', child).err) }
      assert_code code, child
      refute_match(/memfd:memprof/, File.read("/proc/#{child}/maps"))
      allocate(target, 50)
      target.ask('leave')
      allocate(target, 1000)
      assert_counts 1000, target.pid
    end
  end

  on_rubies 'daemon', Rubies::OLDEST_AND_NEWEST do |ruby|
    target = start_ruby(FORKING, ruby: ruby)
    code = code_of(target.pid)
    memprof!('attach', target.pid)
    allocate(target, 1000)
    daemon = Integer(target.ask('daemon'))
    wait_until('the first process has exited') { ProcessState.run_states(target.pid) == %w[Z] }
    assert_counts 1000, target.pid
    assert_equal 'exited', report(target.pid).dig('process', 'state')

    assert_keeps_state(daemon) { assert_records target, daemon }
    assert_code code, daemon
    assert_predicate target.finish, :success?
    assert_empty Timeout.timeout(Target::TIMEOUT) { target.output.read }
  end
end
