require_relative '../support/confined_test_case'

# An upgrade deletes or replaces Ruby's files under a running process. Root can still open what is
# mapped; an ordinary user's memprof has to read it from the process's memory.
class ReplacedFilesTest < ConfinedTestCase
  CHANGES = {
    deleted: ->(path) { File.delete(path) },
    replaced: lambda { |path|
      FileUtils.cp('/usr/bin/env', "#{path}.new")
      File.rename("#{path}.new", path)
    }
  }.freeze

  # Gives the target, which runs from copies of its program and its libruby, and those copies.
  def start_from_copies(ruby)
    program = ruby.command.first
    library = IO.popen(['ldd', program], &:read)[%r{/\S*libruby\S*}]
    copies = { program => 'bin', library => 'lib' }.filter_map do |path, place|
      next unless path

      FileUtils.mkdir_p(File.join(folder, place))
      File.join(folder, place, File.basename(path)).tap { FileUtils.cp(path, _1) }
    end
    user.give(folder)
    target = start([copies.first, '--disable-gems', target_path(SCRIPT)],
                   env: { 'LD_LIBRARY_PATH' => File.join(folder, 'lib') }, err: File::NULL)
    copies.each { assert_includes File.read("/proc/#{target.pid}/maps"), _1 }
    [target, copies]
  end

  RUBIES = Rubies::ALL.select { %w[debian static].include?(_1.name) }

  CHANGES.each do |name, change|
    on_rubies("#{name}_before_attach", RUBIES) do |ruby|
      target, copies = start_from_copies(ruby)
      copies.each(&change)
      assert_keeps_state(target.pid) { assert_works(target) }
      assert_exits_well target
    end

    # The second attach has to see through what the first left, with no file to compare with.
    on_rubies("#{name}_while_attached", RUBIES) do |ruby|
      target, copies = start_from_copies(ruby)
      assert_keeps_state(target.pid) do
        assert_works(target) { copies.each(&change) }
        assert_works(target)
      end
      assert_exits_well target
    end
  end
end
