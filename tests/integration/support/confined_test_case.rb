require_relative 'fault_test_case'

# For tests of tests/targets/confined.rb, each of which ends in one of two ways: it works, or it is
# refused before anything changes.
class ConfinedTestCase < FaultTestCase
  SCRIPT = 'confined.rb'.freeze
  OWN_USERS_AND_MOUNTS = %w[unshare --user --map-root-user --mount].freeze

  def need_namespaces
    return if system(*user.prefix, *OWN_USERS_AND_MOUNTS, 'true', err: File::NULL)

    problem = 'this user may not create user namespaces here'
    ENV['MEMPROF_RUBIES'] ? flunk(problem) : skip(problem)
  end

  def only_child(pid) = Integer(File.read("/proc/#{pid}/task/#{pid}/children"))

  # Attaches, counts and detaches, yielding in between. `pid` is the target's as the test sees it,
  # and `known_as` as memprof does. The other options are for each memprof command.
  def assert_works(target, pid: target.pid, known_as: pid, attach: [], **options)
    image = read_only_image(pid).values
    assert_nil json('inspect', known_as, **options)['obstacle'] if attach.empty?
    memprof!('attach', known_as, *attach, **options)
    target.ask('work 2000')
    yield if block_given?
    target.ask('work 3000')
    assert_counts report(known_as, **options)
    memprof!('detach', known_as, **options)
    assert_counts report(known_as, **options)
    assert_equal image, read_only_image(pid).values
    target.ask('work 1000')
  end

  def assert_counts(report)
    row = site(report, SCRIPT, :widget, 'Widget')
    assert_equal 5000, row['allocated']
    assert_includes 500..502, row['retained']
    assert_equal report['objects']['allocated'], report['objects']['vm_allocated']
  end

  # Where it cannot even read the process, it fails as attach does.
  def assert_inspect_refuses(pid, cause, **options)
    result = memprof('inspect', pid, '--format', 'json', **options)
    return assert_match(cause, result.err) unless result.status.success?

    attachable, obstacle = JSON.parse(result.out).values_at('attachable', 'obstacle')
    refute attachable
    assert_match cause, obstacle
  end

  def assert_refused(target, cause, *attach, pid: target.pid, known_as: pid, **options)
    assert_keeps_state(pid) do
      before = [File.read("/proc/#{pid}/maps"), read_only_image(pid)]
      assert_inspect_refuses(known_as, cause, **options) if attach.empty?
      result = memprof('attach', known_as, *attach, **options)
      assert_equal 1, result.status.exitstatus, result.err
      assert_match cause, result.err
      assert_equal before, [File.read("/proc/#{pid}/maps"), read_only_image(pid)]
    end
    assert_empty Dir.glob("#{state_folder}/*")
    assert_match(/\A\d+\z/, target.ask('pid'))
  end

  def assert_exits_well(target) = assert_predicate(target.finish, :success?)
end
