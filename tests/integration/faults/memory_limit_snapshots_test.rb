require_relative '../support/fault_test_case'
require_relative '../support/commanded'
require_relative '../support/redmine'
require_relative '../support/shared_group'

# Snapshots of a process that is near its memory limit, taken from inside its control group.
class MemoryLimitSnapshotsTest < FaultTestCase
  include Commanded
  include Redmine
  include SharedGroup

  TARGET = 'heap/near_limit.rb'.freeze
  STOPPED = /^Memory was short, so process \d+ was stopped for ([\d.]+) (m?s) /
  SUGGESTION = /Add --pause, which stops the process for about \d+\.\d s/

  def markers(result) = JSON.parse(result.out)['objects']

  def why(target, *options, **settings) = inside('why', target.pid, 'Marker', '--format', 'json', *options, **settings)

  def assert_answers(result)
    assert_predicate result.status, :success?, result.err
    assert_equal 100, markers(result)
  end

  def test_the_room_that_a_snapshot_needs
    target = start_in_group(TARGET, 0, 200, oom_score_adj: 0)
    group.leave(42 * MIB)
    assert_match(/too little memory for a snapshot.*it needs 4\d MiB.*#{SUGGESTION}/, why(target).err)
    assert_answers why(target, '--pause')

    group.leave(20 * MIB)
    assert_match(/With --pause, which stops the process for about 0\.\d s, it would still need 2\d MiB/, why(target).err)
    assert_match(/too little memory for a snapshot.*even with --pause/, why(target, '--pause').err)

    # Far less than the process has, and enough that it need not be stopped.
    group.leave(120 * MIB)
    assert_answers result = why(target, '--pause')
    refute_match STOPPED, result.err
    assert_survives target
  end

  def test_a_target_that_rewrites_its_memory_needs_a_pause
    target = start_in_group(TARGET, 300_000, 200, 'writing')
    memprof!('attach', target.pid)
    group.leave(90 * MIB)
    assert_match(/^memprof: (gave up the snapshot|the copy).*#{SUGGESTION}/, why(target).err)
    [%w[report --gc], %w[dump -o heap.json], %w[heap]].each do |command, *options|
      result = inside(command, target.pid, *options, '--pause')
      assert_predicate result.status, :success?, result.err
      assert_match STOPPED, result.err
    end
    assert_survives target
  end

  # Gives the pid of a memprof that has stopped the target for the walk, and is itself frozen.
  def freeze_in_pause(target)
    group.leave(58 * MIB)
    memprof_in_background('why', target.pid, 'Marker', '--pause', fault: 'freeze-in-walk', through: group.prefix,
                                                                  err: "#{folder}/err").tap do |pid|
      assert_predicate await(pid, Process::WUNTRACED), :stopped?, File.read("#{folder}/err")
      assert_equal 't', ProcessState.run_states(target.pid).first
    end
  end

  def test_killing_memprof_resumes_the_target
    target = start_in_group(TARGET, 0, 100, 'writing')
    %i[KILL TERM].each do |signal|
      assert_keeps_state(target.pid) do
        paused = freeze_in_pause(target)
        [signal, :CONT].each { Process.kill(_1, paused) }
        assert_predicate await(paused), :signaled?
        assert_survives target
      end
    end
  end

  def test_the_target_can_be_killed_in_a_pause
    target = start_in_group(TARGET, 0, 100, 'writing')
    paused = freeze_in_pause(target)
    Process.kill(:KILL, target.pid)
    Process.kill(:CONT, paused)
    assert_equal 1, await(paused).exitstatus
    assert_match(/has exited/, File.read("#{folder}/err"))
  end

  def test_the_reported_pause_is_the_true_one
    target = start_in_group(TARGET, 0, 100)
    target.ask('time')
    paused = freeze_in_pause(target)
    sleep 0.5 # The pause is now longer than any other delay that the target could mistake for it.
    Process.kill(:CONT, paused)
    assert_predicate await(paused), :success?, File.read("#{folder}/err")
    number, unit = File.read("#{folder}/err").scan(STOPPED).last
    assert_in_epsilon Float(target.ask('stall')), Float(number) / (unit == 's' ? 1 : 1000), 0.2
  end

  # Each load with each way of being short of CPU time, or in the short form with one.
  LOADS = %w[reading writing collecting].freeze
  CPUS = %w[any_cpu one_starved_cpu a_cpu_quota].freeze
  SHORT_FORM = [[60, false], [80, true], [98, true]].freeze
  LONG_FORM = [*(60..78).step(2), 75, 77, 81, 84, 86, 90, 94, 98].product([false, true]).freeze

  (EVERY_STEP ? LOADS.product(CPUS) : LOADS.zip(CPUS)).each do |load, cpu|
    define_method("test_no_kill_of_a_target_that_is_#{load}_with_#{cpu}") do
      @cpus = 0.5 if cpu == 'a_cpu_quota'
      target = start_in_group(TARGET, EVERY_STEP && load == 'collecting' ? 400_000 : 40_000, 280, load)
      pin = cpu == 'one_starved_cpu' ? starve(target) : []
      outcomes = (EVERY_STEP ? LONG_FORM : SHORT_FORM).map do |percent, may_pause|
        group.fill_to(percent)
        result = memprof('why', target.pid, 'Marker', '--format', 'json', *('--pause' if may_pause),
                         through: [*group.prefix, *pin])
        assert_equal 0, group.oom_kills, "at #{percent}%: #{result.err}"
        outcome_of(result)
      end
      assert_survives target
      print outcomes.tally.sort.map { |outcome, count| "#{count} #{outcome}" }.join(', '), ' ' if EVERY_STEP
    end
  end

  # Gives the command that puts memprof on the same CPU.
  def starve(target)
    start([*ONE_CPU, 'sh', '-c', 'while :; do :; done'], ready: false)
    system('taskset', '--all-tasks', '--pid', *ONE_CPU.drop(1), target.pid.to_s, out: File::NULL, exception: true)
    ONE_CPU
  end

  def outcome_of(result)
    return assert_answers(result) && (result.err.match?(STOPPED) ? 'paused' : 'succeeded') if result.status.success?

    assert_equal 1, result.status.exitstatus, result.err
    assert_match(/^memprof: (gave up|too little memory|the copy).*[Rr]aise the limit|does not stop/, result.err)
    result.err.match?(/gave up the snapshot|the copy/) ? 'gave up' : 'refused'
  end

  # Runs `leaks --pause` in the group, and yields during its wait.
  def leaks_inside(pid)
    reader, writer = IO.pipe
    waiting = memprof_in_background('leaks', pid, '--pause', '--duration', '1h', '--format', 'json', '-o',
                                    "#{folder}/leaks.json", through: group.prefix, err: writer)
    writer.close
    said = []
    Timeout.timeout(10 * Target::TIMEOUT) do
      assert reader.each_line.find { (said << _1).last.start_with?('Watching') }, said.join
      yield
      Process.kill(:INT, waiting)
      said << reader.read
    end
    assert_equal [0, 0], [await(waiting).exitstatus, group.oom_kills], said.join
    print said.join.scan(STOPPED).map(&:join).join(' and ').then { "paused for #{_1} " unless _1.empty? } if EVERY_STEP
    JSON.parse(File.read("#{folder}/leaks.json"))['growing']
  end

  def test_leaks_names_the_holder_at_80_percent_and_the_line_at_95
    target = start_in_group(TARGET, *(EVERY_STEP ? [14_400_000, 0] : [300_000, 400]))
    assert_operator group.held, :>=, 600 * MIB if EVERY_STEP
    { 80 => 'LEAKED', 95 => nil }.each do |percent, holder|
      group.fill_to(percent)
      row = leaks_inside(target.pid) { 10.times { target.ask('leak 300') && sleep(0.1) } }.first
      assert_equal [holder, line_of(TARGET, 'leak')], [row&.fetch('holder'), row&.dig('stores', 0, 'line')]
    end
    assert_survives target
  end

  def redmine_at_70_percent
    planted = File.join(TARGETS, 'heap/redmine_leaks.rb')
    with_redmine('--require', planted, through: group.prefix(oom_score_adj: 1000)) do |pid, port|
      redmine('load', port, 80, 4)
      RedmineClient.new(port).get('/start-leaking')
      redmine('load', port, 20)
      group.fill_to(70)
      rows = under_load(port) { leaks_inside(pid) { redmine('load', port, 60) } }
      lines = rows.select { _1['holder'] }.map { _1.dig('stores', 0)&.values_at('app_file', 'app_line') }
      assert_empty %w[slow listeners audit].map { [planted, line_of(planted, _1)] } - lines, rows.map { _1['holder'] }.inspect
    end
  end
  alias test_redmine_at_70_percent redmine_at_70_percent if EVERY_STEP
end
