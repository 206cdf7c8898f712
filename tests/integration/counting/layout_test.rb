require_relative '../support/counting'
require_relative '../support/workload'

# Wherever the struct offsets come from, the counts are the same.
class LayoutTest < IntegrationTestCase
  include Counting
  include Workload

  { 'wrong-context-layout' => Rubies::OLDEST_AND_NEWEST,
    'wrong-frame-layout' => Rubies::ALL.reject(&:bare),
    'wrong-iseq-layout' => Rubies::OLDEST_AND_NEWEST }.each do |fault, rubies|
    on_rubies "#{fault}_falls_back_to_the_api", rubies do |ruby|
      report = record('counting/mixed.rb', ruby: ruby, env: { 'MEMPROF_FAULT' => fault }, api_only: true)
      assert_equal 'api', report['recording']['layout']
      assert_workload report, ruby
    end
  end

  on_rubies 'a_debuglink_is_followed', Rubies::ALL.select { _1.name == 'static-debuglink' } do |ruby|
    assert_equal ['static', 'symtab', "#{File.realpath(ruby.command[0])}.debug", 'debuglink', 'dwarf'],
                 inspect_vm(ruby).values_at('linking', 'symbols', 'debug_file', 'debug_file_found_by', 'layout')
  end

  on_rubies 'debuginfod_is_asked_when_configured', Rubies::ALL.select { _1.name == 'static' } do |full|
    ruby = full.dup.tap { _1.command = [File.join(folder, 'ruby')] }
    system('objcopy', '--strip-all', full.command[0], ruby.command[0], exception: true)
    alone = inspect_vm(ruby)
    assert_equal ['dynsym', nil, 'builtin'], alone.values_at('symbols', 'debug_file', 'layout')

    served = FileUtils.mkdir_p("#{folder}/server/buildid/#{alone['build_id']}").first
    File.symlink(full.command[0], "#{served}/debuginfo")
    env = { 'DEBUGINFOD_URLS' => "file://#{folder}/server", 'DEBUGINFOD_CACHE_PATH' => "#{folder}/cache" }
    assert_equal %w[debuginfod dwarf], inspect_vm(ruby, env: env).values_at('debug_file_found_by', 'layout')
    report = record('counting/mixed.rb', ruby: ruby, env: env)
    assert_equal 'dwarf', report['recording']['layout']
    assert_workload report, ruby
  end

  private

  def inspect_vm(ruby, **options)
    target = start_ruby('counting/mixed.rb', ruby: ruby)
    json('inspect', target.pid, **options)['vm']
  end
end
