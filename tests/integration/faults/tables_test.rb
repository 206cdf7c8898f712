require_relative '../support/fault_test_case'
require_relative '../support/commanded'

# How the tables fill up, how a reset frees them, and what one recording leaves to the next.
class TablesTest < FaultTestCase
  include Commanded

  ENDLESS = 'endless_code.rb'.freeze
  MIB = 1 << 20

  def recording(target) = report(target.pid, '--top', '1')['recording']

  def fill(target)
    wait_until('the tables are full') { target.ask('views 4000') && recording(target)['dropped'].positive? }
  end

  def assert_widgets_exact(target, message = nil)
    target.ask('widgets 1000')
    after = report(target.pid)
    assert_equal [1000, 1000], site(after, ENDLESS, :widget, 'Widget').values_at('allocated', 'retained'), message
    assert_equal [after['objects']['vm_allocated'], 0], [after['objects']['allocated'], after['recording']['dropped']]
  end

  def test_nothing_is_dropped_until_most_of_max_memory_is_used
    target = start_ruby(ENDLESS)
    memprof!('attach', target.pid, '--max-memory', '8M')
    fill(target)
    assert_includes (6.5 * MIB)..(8 * MIB), recording(target)['agent_bytes']
    assert_match(/tables were full at 8.0 MiB.*raise --max-memory/m, memprof!('report', target.pid).err)
  end

  on_rubies(:reset_frees_full_tables, Rubies::OLDEST_AND_NEWEST) do |ruby|
    assert_unharmed(ENDLESS, ruby: ruby) do |target|
      memprof!('attach', target.pid, '--max-memory', '4M', '--stacks', 'all')
      fill(target)
      assert_operator ProcessState.status(target.pid)['RssShmem'].to_i, :>, 2048
      refute_match(/warning/, memprof!('reset', target.pid).err)
      assert_operator ProcessState.status(target.pid)['RssShmem'].to_i, :<, 256
      assert_widgets_exact target
      assert_operator recording(target)['agent_bytes'], :<, MIB
      stack = report(target.pid, '--by', 'stack')['stacks'].find { _1['allocated'] == 1000 }
      assert_includes stack['frames'].map { _1['method'] }, 'Object#perform'
      memprof!('detach', target.pid)
    end
  end

  def test_resets_of_a_busy_process_leave_exact_counts
    target = start_ruby(ENDLESS)
    memprof!('attach', target.pid, '--max-memory', '16M', '--stacks', 'all', '--native', '--trace', 'all')
    target.tell('spin')
    warnings = Array.new(EVERY_STEP ? 200 : 8) do
      wait_until('the tables have grown') { ProcessState.status(target.pid)['RssShmem'].to_i > 512 }
      warning = memprof!('reset', target.pid).err[/warning.*/]
      refute_match(/overwritten|missed|lost|too (high|low)/, memprof!('report', target.pid, '--top', '1').err)
      warning
    end
    # This target spends nearly all its time in the agent, so now and then every hold finds it there.
    assert_empty warnings.compact.grep_v(/stays inside the agent/)
    assert_operator warnings.count(nil), :>, warnings.size / 2
    target.ask('stop') && target.read_line
    memprof!('reset', target.pid)
    assert_widgets_exact target
  end

  def test_a_reset_that_is_killed_at_any_step_leaves_a_sound_recording
    target = start_ruby(ENDLESS, ruby: QUICK_RUBY)
    memprof!('attach', target.pid, '--max-memory', '4M')
    last = 1.step(by: EVERY_STEP ? 1 : 2).find do |step|
      target.ask('views 300')
      finished = memprof('reset', target.pid, fault: "kill-at-#{step}").status.success?
      target.ask('views 10')
      memprof!('report', target.pid)
      memprof!('reset', target.pid)
      assert_widgets_exact target, "step #{step}"
      finished
    end
    assert_operator last, :>, 4
  end

  def test_a_reset_that_cannot_stop_the_process_still_zeroes_the_counts_and_says_so
    target = start_ruby(ENDLESS)
    memprof!('attach', target.pid, '--max-memory', '4M')
    target.ask('views 300')
    start(['strace', '-qq', '-o', File::NULL, '-p', target.pid.to_s], ready: false)
    wait_until('strace has attached') { ProcessState.status(target.pid)['TracerPid'].to_i.positive? }
    assert_match(/old counts of process \d+ still take up room/, memprof!('reset', target.pid).err)
    assert_widgets_exact target
  end

  def test_the_tables_of_another_version_are_not_read
    target = start_commanded
    code = code_of(target.pid)
    memprof!('attach', target.pid, fault: 'other-layout')
    allocate(target, 1000)
    [%w[report], %w[reset], %w[dump -o heap.json]].each do |command, *options|
      result = memprof(command, target.pid, *options)
      assert_equal ['', 1], [result.out, result.status.exitstatus]
      assert_match(/attached by another version of memprof/, result.err)
    end
    assert_detach_restores code, target.pid
    assert_attach_counts_exactly target
  end

  def test_a_failed_attach_leaves_no_hook_on_a_library
    target = start_commanded
    slots = lambda do
      area = File.readlines("/proc/#{target.pid}/maps").grep(/r-xp 0+ 00:00 0 *$/).first.hex
      File.open("/proc/#{target.pid}/mem", 'rb') do |memory|
        File.readlines("/proc/#{target.pid}/maps").grep(%r{ r[-w]-p .* /}).sum do |line|
          from, to = line[/\S+/].split('-').map(&:hex)
          memory.pread(to - from, from).unpack('Q*').count { (area...(area + 0x37000)).cover?(_1) }
        end
      end
    end
    assert_match(/a fault was forced/, memprof('attach', target.pid, '--trace', 'all', fault: 'fail-before-gate').err)
    assert_equal 0, slots.call
    memprof!('attach', target.pid, '--trace', 'all')
    assert_operator slots.call, :>, 10
  end

  def test_what_the_agent_gave_up_on_is_tried_again_in_the_next_recording
    target = start_commanded
    # An allocation after the attach would let the agent find the heap before it is told to give up.
    wait_until('the target waits for a command') { ProcessState.run_states(target.pid).all?('S') }
    memprof!('attach', target.pid)
    control = File.readlines("/proc/#{target.pid}/maps").grep(/r-xp 0+ 00:00 0 *$/).first.hex - 4096
    # In struct agent_learned: the API alone, and no attempts left to find the heap.
    File.open("/proc/#{target.pid}/mem", 'r+b') { _1.pwrite([2, 0, 255].pack('C*'), control + 56) }
    allocate(target, 1000)
    assert_equal ['api', nil], report(target.pid).then { [_1['recording']['layout'], _1['objects']['retained']] }
    memprof!('detach', target.pid)
    memprof!('attach', target.pid)
    allocate(target, 1000)
    again = report(target.pid)
    assert_equal 'builtin', again['recording']['layout']
    assert_operator again['objects']['retained'], :>, 0
  end
end
