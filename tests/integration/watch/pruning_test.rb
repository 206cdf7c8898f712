require_relative '../support/process_state'
require_relative '../support/watching'

Minitest.parallel_executor = Minitest::Parallel::Executor.new(4)

# Under endless new code a watch's tables level off: old sites make room, unless they retain something.
class WatchPruningTest < IntegrationTestCase
  include Watching

  parallelize_me!

  SMALL = %w[--max-memory 4M --verbose].freeze
  KEPT = 300_000
  FILES_A_ROUND = 60
  OBJECTS_A_FILE = 40_000

  def kept(worker)
    worker.ask('collect')
    kept_in(report(worker.pid, '--top', 10_000))
  end

  def kept_in(report)
    rows = report['sites'].select { _1['line'] == line_of(SCRIPT, 'keep') }
    rows.select { _1['retained'].positive? }.map { _1.values_at('class', 'retained', 'retained_bytes') }.sort
  end

  def run_round(worker, round) = worker.ask("new_code #{round * FILES_A_ROUND} #{FILES_A_ROUND}")

  on_rubies('old_sites_make_room', Rubies::OLDEST_AND_NEWEST | [Rubies::DEBIAN]) do |ruby|
    worker = start_worker(ruby:)
    watch = watch(worker, options: SMALL)
    worker.ask("keep #{KEPT}")
    before = kept(worker)
    assert_equal %w[Object String], before.map(&:first) & %w[Object String]

    # Each round adds more than 100 KiB.
    3.times do |round|
      earlier = watch.events.grep(/pruned the tables/).size
      run_round(worker, round)
      assert_operator await_event(watch, /pruned the tables/, count: earlier + 1)[/to (\d+) KiB/, 1].to_i, :<, 200
    end
    assert_equal before, kept(worker)

    worker.ask('new_code 999 1')
    profile = report(worker.pid, '--top', 10_000)
    assert(profile['sites'].any? { _1['file'] == 'new999.rb' })
    expected = KEPT + (((3 * FILES_A_ROUND) + 1) * OBJECTS_A_FILE)
    assert_in_epsilon expected, profile['objects']['allocated'], 0.1
    assert_operator profile['peak']['bytes'], :>=, 2 * MIB
    assert(profile['warnings'].all?(/tables were full at \d+.* KiB/), profile['warnings'].inspect)
    stack = report(worker.pid, '--by', 'stack', '--sort', 'retained')['stacks'].first
    assert_includes stack['frames'].map { _1['line'] }, line_of(SCRIPT, 'keep')

    worker.ask('keep 0')
    assert_empty kept(worker).select { _1.first == 'Object' }
  end

  # Gives what the worker keeps. The next watch takes the recording over, and prunes at once.
  def fill_tables(worker)
    watch(worker, options: SMALL).stop(:KILL)
    worker.ask("keep #{KEPT}")
    run_round(worker, 0)
    kept(worker)
  end

  # Returns once the command has logged `line`.
  def start_until(line, command, *arguments)
    process = start([MEMPROF, command, '--verbose', *arguments.map(&:to_s)], ready: false, env: memprof_env, err: "#{folder}/#{command}")
    wait_until("#{command} logs #{line.inspect}") { File.read("#{folder}/#{command}").include?(line) }
    process
  end

  def await_frozen(pid) = wait_until('memprof has stopped') { ProcessState.status(pid)['State'].start_with?('T') }

  # It has found the recording by then. The lock keeps it from making its copy, which would not wait for long.
  def start_frozen_dump(worker)
    File.open("/proc/#{worker.pid}/mem") do |lock|
      lock.flock(File::LOCK_EX)
      start_until('has Ruby', 'dump', worker.pid, '-o', "#{folder}/heap.json").tap do |dump|
        Process.kill(:STOP, dump.pid)
        await_frozen(dump.pid)
        lock.flock(File::LOCK_UN)
      end
    end
  end

  def test_a_report_waits_for_a_prune_and_a_snapshot_notices_one
    worker = start_worker
    before = fill_tables(worker)
    dump = start_frozen_dump(worker)
    watch = start_watch(worker.pid, *SMALL, env: { 'MEMPROF_FAULT' => 'freeze-at-10' })
    await_frozen(watch.pid)
    reader = start_until('waiting for the prune', 'report', worker.pid, '--top', 10_000, '--format', 'json', '-o', "#{folder}/report.json")

    Process.kill(:CONT, watch.pid)
    assert_predicate reader.finish, :success?
    assert_equal before, kept_in(JSON.load_file("#{folder}/report.json"))
    await_event(watch, /pruned the tables/)
    Process.kill(:CONT, dump.pid)
    refute_predicate dump.finish, :success?
    assert_match(/pruned during the snapshot; try again/, File.read("#{folder}/dump"))
  end

  # The kernel refuses to discard locked pages, so a prune must do without that.
  def test_a_process_with_locked_memory_is_pruned
    worker = start_worker
    before = fill_tables(worker)
    worker.ask('lock')
    await_event(start_watch(worker.pid, *SMALL), /pruned the tables/)
    assert_equal before, kept(worker)
  end

  def test_a_watch_that_is_killed_in_a_prune_leaves_the_recording_whole_or_reset
    worker = start_worker
    watch(worker, options: SMALL).stop(:KILL)
    Enumerator.produce(1) { ENV['MEMPROF_EVERY_STEP'] ? _1 + 1 : (_1 * 2) + 1 }.each do |step|
      worker.ask("keep #{KEPT}")
      run_round(worker, step)
      before = kept(worker)
      watch = start_watch(worker.pid, *SMALL, env: { 'MEMPROF_FAULT' => "kill-at-#{step}" })
      wait_until('the prune ends') { watch.events.any?(/pruned the tables/) || ProcessState.status(watch.pid)['State'].start_with?('Z') }
      is_whole = watch.events.any?(/pruned the tables/)
      watch.stop(:KILL)
      assert_includes is_whole ? [before] : [before, []], kept(worker), "step #{step}"
      break assert_operator(step, :>, 8) if is_whole
    end
  end
end
