require_relative '../support/integration_test_case'

# --by app blames the application's own line, and never the launcher.
class AppTest < IntegrationTestCase
  GEM = <<~RUBY.freeze
    class Asked; end
    class Internal; end
    module Tool
      module_eval 'def self.make(klass, count) = count.times { klass.new }'
    end
  RUBY

  def write(name, text)
    File.join(folder, name).tap do |path|
      FileUtils.mkdir_p(File.dirname(path))
      File.write(path, text)
    end
  end

  def setup
    super
    @library = write('gems/tool-1.0/lib/tool.rb', GEM)
    @app = write('app/job.rb', "\nTool.make(Asked, 30)\n")
    @executable = write('gems/tool-1.0/exe/tool', "require '#{@library}'\nTool.make(Internal, 20)\nload '#{@app}'\n")
  end

  def blamed(*arguments, **options)
    memprof!('run', '--stacks', 'all', '--', 'ruby', *arguments, **options)
    rows = report('--by', 'app')['sites'].select { %w[Asked Internal].include?(_1['class']) }
    rows.map { _1.values_at('class', 'file', 'line', 'allocated') }
  end

  def test_launchers_are_not_blamed
    expected = [['Asked', @app, 2, 30], ['Internal', '(no app frame)', 0, 20]]
    binstub = write('bin/tool', "load '#{@executable}'\n")
    assert_equal expected, blamed(binstub)
    assert_equal expected, blamed(write('bin/bundle', "load '#{binstub}'\n"))
    assert_equal expected, blamed('-e', "load '#{@executable}'")
    assert_equal expected, blamed(binstub, env: { 'MEMPROF_FAULT' => 'no-builtin-layout' })
  end

  def test_a_script_in_bin_is_blamed_for_its_own_work
    script = write('bin/import', "require '#{@library}'\nTool.make(Asked, 5)\n")
    assert_equal [['Asked', script, 2, 5]], blamed(script)
  end

  def test_an_ordinary_file_is_blamed_for_what_it_loads
    script = write('main.rb', "load '#{@executable}'\n")
    assert_includes blamed(script), ['Internal', script, 1, 20]
  end
end
